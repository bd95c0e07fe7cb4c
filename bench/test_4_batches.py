"""Compares reading Examples in batches with `tf.data`. The files are in the page cache."""

import os
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import recstream as rs
from samples import repeated
from writing import six_fields

AUTOTUNE = tf.data.AUTOTUNE
BUFFER = 2**20
SHARDS = 4


def numbers(count):
    rng = np.random.default_rng(0)
    schema = {"id": "int64", "label": "int64", "weight": "float32", "x": rs.Array("float32", 16)}
    rows = [(n, n % 10, n / 7, rng.random(16, np.float32)) for n in range(count)]
    return schema, [dict(zip(schema, row, strict=True)) for row in rows]


def feature(field):
    dtype, shape = (field, []) if isinstance(field, str) else (field.dtype, field.shape)
    return tf.io.FixedLenFeature(shape, tf.string if dtype in ("bytes", "str") else dtype)


def pipelines(files, features, size):
    """Returns three `tf.data` pipelines. All are timed, as the fastest depends on the machine."""
    parse = partial(tf.io.parse_example, features=features)
    in_turn = tf.data.TFRecordDataset(files, buffer_size=BUFFER).batch(size)

    def batched(file):
        return tf.data.TFRecordDataset(file, buffer_size=BUFFER).batch(size).map(parse)

    by_file = tf.data.Dataset.from_tensor_slices(files)
    return {
        "plain": in_turn.map(parse),
        "parallel": in_turn.map(parse, num_parallel_calls=AUTOTUNE).prefetch(AUTOTUNE),
        "interleaved": by_file.interleave(
            batched, num_parallel_calls=AUTOTUNE, deterministic=False
        ).prefetch(AUTOTUNE),
    }


@pytest.mark.parametrize("size", [256, 4096])
@pytest.mark.parametrize(
    ("what", "make"), [("numeric", numbers), ("six-field", six_fields)], ids=["numeric", "six"]
)
def test_batches(race, compare, scaled, folder, what, make, size):
    (schema, distinct), count = make(1000), scaled(500_000)
    path = os.path.join(folder, "source")
    with rs.RecordWriter(path, schema, shards=SHARDS, total=count) as writer:
        writer.write_many(repeated(distinct, count))
    peers = pipelines(writer.files, {key: feature(field) for key, field in schema.items()}, size)
    ours, theirs = next(rs.open(path).batches(size)), next(peers["plain"].as_numpy_iterator())
    assert all(np.array_equal(ours[key], theirs[key]) for key in ("label", "weight"))

    def drain(batches):
        # TensorFlow is not charged for converting its tensors to arrays.
        assert sum(len(batch["label"]) for batch in batches) == count

    outcomes = race(
        lambda _: drain(rs.open(path).batches(size)),
        disk=False,
        **{name: lambda _, peer=peer: drain(peer) for name, peer in peers.items()},
    )
    best = min(peers, key=lambda name: outcomes[name].seconds)
    total = sum(map(os.path.getsize, writer.files))
    work = f"Read {what} Examples, {size:,} at a time"
    compare(work, "TensorFlow", (2, 4), count, outcomes, against=best, size=total)
