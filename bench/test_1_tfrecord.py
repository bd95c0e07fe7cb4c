"""Compares writing records that need no codec with well-written TensorFlow code."""

import filecmp
import os

import numpy as np
import tensorflow as tf

import recstream as rs
from samples import repeated
from writing import first_examples, six_fields, write_batch, write_each, write_with_tensorflow


def race_payloads(race, size, count):
    payloads = repeated([os.urandom(size) for _ in range(256)], count)
    outcomes = race(
        lambda path: write_each(path, None, payloads),
        peer=lambda path: write_with_tensorflow(path, payloads),
    )
    assert filecmp.cmp(outcomes["ours"].path, outcomes["peer"].path, shallow=False)
    return outcomes


def test_small_payloads(race, compare, scaled):
    count = scaled(4_000_000)
    outcomes = race_payloads(race, 100, count)
    compare("Write 100-byte records", "TensorFlow", (8, 12), count, outcomes)


def test_large_payloads(race, compare, scaled):
    count = scaled(10_000)
    outcomes = race_payloads(race, 110_000, count)
    compare("Write 110 kB records", "TensorFlow", (2, 3), count, outcomes)
    compare(
        "Write 110 kB records", "plain disk writes", (0.75, 0.95), count, outcomes, against="disk"
    )


def test_small_examples(race, compare, scaled):
    schema, distinct = six_fields(1000)
    rows = repeated(distinct, scaled(500_000))

    def filled_in_place():
        for row in rows:
            example = tf.train.Example()
            feature = example.features.feature
            feature["pixels"].bytes_list.value.append(row["pixels"])
            feature["height"].int64_list.value.append(row["height"])
            feature["width"].int64_list.value.append(row["width"])
            feature["label"].int64_list.value.append(row["label"])
            feature["weight"].float_list.value.append(row["weight"])
            feature["name"].bytes_list.value.append(row["name"].encode())
            yield example.SerializeToString()

    outcomes = race(
        lambda path: write_each(path, schema, rows),
        peer=lambda path: write_with_tensorflow(path, filled_in_place()),
    )
    assert first_examples(outcomes["ours"].path) == first_examples(outcomes["peer"].path)
    compare("Write Examples of six fields", "TensorFlow", (15, 25), len(rows), outcomes)


def test_batches_of_floats(race, compare, scaled):
    rows = np.random.default_rng(0).random((scaled(100_000), 1024), np.float32)

    def filled_in_place():
        for row in rows:
            example = tf.train.Example()
            example.features.feature["x"].float_list.value.extend(row.tolist())
            yield example.SerializeToString()

    outcomes = race(
        lambda path: write_batch(path, {"x": rs.Array("float32", 1024)}, {"x": rows}),
        peer=lambda path: write_with_tensorflow(path, filled_in_place()),
    )
    assert filecmp.cmp(outcomes["ours"].path, outcomes["peer"].path, shallow=False)
    compare("Write Examples of 1,024 floats", "TensorFlow", (20, 30), len(rows), outcomes)
