"""Framing, compression and indexes, against TensorFlow's own writer and readers."""

import random
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.python.lib.io.tf_record import tf_record_random_reader

import recstream as rs
from support import oracle

READ_BUFFER = 256 * 1024
FRAMING = 16


def noise(*sizes):
    rng = random.Random(0)
    return [rng.randbytes(size) for size in sizes]


def read(files, compression=""):
    return list(tf.data.TFRecordDataset(files, compression).as_numpy_iterator())


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
@pytest.mark.parametrize("compressible", [False, True])
@pytest.mark.parametrize("past", [-17, -1, 0, 1, 8, 17])
def test_records_that_end_near_the_read_buffers_edge(tmp_path, compression, compressible, past):
    """TensorFlow can silently drop the data after a gzip member that ends near that edge."""
    payloads = noise(READ_BUFFER - FRAMING + past, *[READ_BUFFER - FRAMING] * 35, *[100] * 200)
    if compressible:
        payloads = [payload[:1] * len(payload) for payload in payloads]
    with rs.RecordWriter(tmp_path / "a.tfrecord", compression=compression) as writer:
        for payload in payloads:
            writer.write(payload)
            writer.flush()
    assert read(writer.files, compression) == payloads
    assert oracle.payloads(writer.files[0], compression.lower()) == payloads


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_the_pattern_finds_every_shard_and_nothing_else(tmp_path, compression):
    payloads = noise(*range(0, 3000, 7))
    options = {"shard_records": 100, "compression": compression or None, "index": not compression}
    with rs.RecordWriter(tmp_path / "train", **options) as writer:
        writer.write_many(payloads)
    for pattern in (writer.pattern, str(tmp_path / "train-*-of-*"), str(tmp_path / "train*")):
        assert read(sorted(tf.io.gfile.glob(pattern)), compression) == payloads


@pytest.mark.parametrize("sizes", [[], [0], [*range(300), 110_000, 9_000_000, 3]])
def test_the_stand_in_writes_tensorflows_bytes(tmp_path, sizes):
    for name, writer_type in (("ours", rs.TFRecordWriter), ("theirs", tf.io.TFRecordWriter)):
        with writer_type(str(tmp_path / name)) as writer:
            for payload in noise(*sizes):
                writer.write(payload)
            writer.flush()
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["ours", "theirs"]


@pytest.mark.parametrize("payloads", [[], noise(0, 10, 500_000)], ids=["empty", "filled"])
@pytest.mark.parametrize(
    ("options", "compression"),
    [
        ("", ""),
        ("GZIP", "GZIP"),
        (tf.io.TFRecordOptions(), ""),
        (tf.io.TFRecordOptions("ZLIB"), "ZLIB"),
        (tf.io.TFRecordOptions(compression_type="GZIP", compression_level=9), "GZIP"),
        (tf.compat.v1.io.TFRecordCompressionType.GZIP, "GZIP"),
    ],
)
def test_the_stand_in_takes_tensorflows_options(tmp_path, options, compression, payloads):
    path = str(tmp_path / "a.tfrecord")
    with rs.TFRecordWriter(path, options) as writer:
        for payload in payloads:
            writer.write(payload)
    assert read(path, compression) == payloads


def test_index_offsets_lead_tensorflows_random_reader_to_each_record(tmp_path):
    payloads = noise(0, *range(1, 200_000, 1999), 5_000_000, 1)
    with rs.RecordWriter(tmp_path / "train", shard_size="6MB", index=True) as writer:
        writer.write_many(payloads)
    indexes = sorted((tmp_path / "_train.index").iterdir())
    assert len(indexes) > 1
    found = []
    for shard, index in zip(writer.files, indexes, strict=True):
        reader = tf_record_random_reader(shard)
        for line in index.read_text().splitlines():
            offset, length = map(int, line.split())
            payload, end = reader.read(offset)
            assert end == offset + length
            found.append(payload)
        assert end == Path(shard).stat().st_size
        reader.close()
    assert found == payloads


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_the_first_glob_reads_additions_that_were_resumed_inside_a_file(tmp_path, compression):
    payloads = noise(*[READ_BUFFER // 3] * 30)
    options = {"compression": compression, "if_exists": "append", "checkpoint_seconds": 30}
    with rs.RecordWriter(tmp_path / "t", shard_records=12, **options) as first:
        first.write_many(payloads[:15])
    pattern = first.pattern
    with pytest.raises(KeyError), rs.RecordWriter(tmp_path / "t", **options) as writer:
        writer.write_many(payloads[15:23])
        raise KeyError
    with rs.RecordWriter(tmp_path / "t", **options) as writer:
        writer.write_many(payloads[15:])
    assert writer.stats.resumed == 8
    assert read(sorted(tf.io.gfile.glob(pattern)), compression) == payloads
