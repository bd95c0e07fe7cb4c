"""array_record, Grain and TFDS read what we write, and we read what they write."""

import os
import random
import subprocess
import sys

import grain
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from tensorflow_datasets.core.utils import gcs_utils

import recstream as rs
from recstream import convert
from recstream._reader.catalogs import loading_lines
from support import riegeli
from support.errors import raises
from support.folders import encoded, tree
from support.running import write
from support.samples import photo

PLAIN = "group_size:1,uncompressed"


@pytest.fixture(autouse=True)
def no_gcs(monkeypatch):
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)


def their_file(path, records, options):
    writer = ArrayRecordWriter(str(path), options)
    for record in records:
        writer.write(record)
    writer.close()
    return path


def mixed(count, seed=0):
    """Returns payloads of many sizes. Every second payload is compressible."""
    rng = random.Random(seed)
    sizes = [rng.choice([0, 1, 127, 128, rng.randrange(3000)]) for _ in range(count)]
    sizes += [65_512, 200_000, 1_300_000, 5]
    return [
        rng.randbytes(size) if n % 2 else bytes([n % 251]) * size for n, size in enumerate(sizes)
    ]


def test_the_bytes_are_array_records_own(tmp_path):
    cases = [[], [b""], mixed(3000), [b"x"] * 20_000]
    cases += [[bytes(size)] for size in riegeli.EDGE_SIZES]
    for number, records in enumerate(cases):
        theirs = their_file(tmp_path / "theirs", records, PLAIN).read_bytes()
        write(
            ours := tmp_path / "t.array_record", records, if_exists="overwrite", total=len(records)
        )
        assert ours.read_bytes() == theirs, number
        assert riegeli.array_record([[record] for record in records]) == theirs, number


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_array_record_and_grain_read_ours(tmp_path, caplog, compression):
    records = mixed(2000)
    files = write(
        tmp_path / "t.array_record", records, shard_records=900, compression=compression
    ).files
    assert [each for file in files for each in ArrayRecordReader(file).read_all()] == records
    offloaded = ArrayRecordReader(files[0], "index_storage_option:offloaded")
    assert offloaded.read([899, 0, 5]) == [records[899], records[0], records[5]]
    source = grain.sources.ArrayRecordDataSource(files)
    shuffled = grain.MapDataset.source(source).shuffle(seed=0)
    assert sorted(shuffled[n] for n in range(len(shuffled))) == sorted(records)
    assert "group size" not in caplog.text


def test_examples_parse_with_protobuf(tmp_path):
    write(path := tmp_path / "t.array_record", [{"id": n, "name": f"é{n}"} for n in range(3)])
    features = tf.train.Example.FromString(ArrayRecordReader(str(path)).read([2])[0]).features
    assert features.feature["id"].int64_list.value == [2]
    assert features.feature["name"].bytes_list.value == ["é2".encode()]


@pytest.mark.parametrize(
    "options",
    [
        "",
        PLAIN,
        "group_size:1,brotli:1",
        "group_size:1,snappy",
        "group_size:7,uncompressed,pad_to_block_boundary:true",
        "group_size:64,zstd:1,window_log:25",
        "group_size:65536,brotli:1",
        "group_size:300,snappy",
    ],
)
def test_we_read_theirs(tmp_path, options):
    records = mixed(400)
    path = their_file(tmp_path / "t.array_record", records, options)
    dataset, rows = rs.open(path), [403, 0, 402, 399, 7, 6, 7, 64, 300]
    assert list(dataset) == records and len(dataset) == len(records)
    assert dataset[rows] == [records[row] for row in rows]
    report = rs.verify(path, deep=True)
    assert (report.problems, report.records) == ([], len(records))
    assert (rs.info(path)[0].compression or "uncompressed") in (options or "zstd")


def test_a_group_with_more_records_than_bytes(tmp_path):
    path = their_file(tmp_path / "t.array_record", [b""] * 150_000, "group_size:70000,zstd")
    assert rs.verify(path).ok and rs.open(path)[[149_999, 70_000]] == [b"", b""]
    assert sum(1 for _ in rs.open(path)) == 150_000


def test_transposed_chunks_are_unsupported(tmp_path):
    path = their_file(tmp_path / "t.array_record", [b"\x08\x01"] * 5, "group_size:2,transpose")
    with raises(rs.UsageError, "transposed"):
        list(rs.open(path))
    (info,) = rs.info(path)
    assert (info.records, info.problems) == (5, []) and "transposed" in info.notes[-1]


@pytest.mark.parametrize("codec", ["brotli:5", "zstd"])
def test_a_window_that_pyarrow_refuses_is_no_damage(tmp_path, codec):
    options = f"group_size:1000,{codec},window_log:30"
    path = their_file(tmp_path / "t.array_record", mixed(400), options)
    with raises(rs.UsageError, "window is not supported"):
        list(rs.open(path))
    assert all("not supported" in problem.reason for problem in rs.verify(path).problems)


def test_uneven_groups_give_array_record_wrong_records(tmp_path):
    path = tmp_path / "t.array_record"
    path.write_bytes(riegeli.array_record([[b"0", b"1"], [b"2", b"3", b"4"], [b"5"]]))
    assert ArrayRecordReader(str(path)).read([4]) == [b"5"]
    assert "uneven" in str(rs.verify(path)) and rs.open(path)[4] == b"4"


KILLED = """
import os, random, sys
from array_record.python.array_record_module import ArrayRecordWriter
writer, rng = ArrayRecordWriter(sys.argv[1], sys.argv[2]), random.Random(0)
while not os.path.exists(sys.argv[1]) or os.path.getsize(sys.argv[1]) < 1_000_000:
    writer.write(rng.randbytes(500))
os._exit(0)
"""


@pytest.mark.parametrize("options", ["", "group_size:50"])
def test_salvage_of_what_a_killed_writer_left(tmp_path, options):
    path, out = tmp_path / "t.array_record", tmp_path / "out/t.array_record"
    subprocess.run([sys.executable, "-c", KILLED, path, options], check=True, timeout=60)
    assert "no footer" in str(rs.verify(path))
    report, rng = rs.salvage(path, out), random.Random(0)
    assert report.records > (os.path.getsize(path) - 30_000) // 570
    assert ArrayRecordReader(str(out)).read_all() == [
        rng.randbytes(500) for _ in range(report.records)
    ]


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".array_record", {"shards": 2}), ("", {"format": "arrayrecord", "compression": "zstd"})],
)
def test_tfds_reads_two_splits_of_images(tmp_path, suffix, options):
    files = {"cat/a.png": encoded(photo(1), "PNG"), "dog/b.png": encoded(photo(2, 20, 30), "PNG")}
    src, out = tree(tmp_path / "src", files), tmp_path / "out"
    for split in ("train", "test"):
        convert.images(src, out / f"{split}{suffix}", tfds=True, **options)
    builder = tfds.builder_from_directory(out)
    for source in builder.as_data_source().values():
        by_name = {record["image/filename"]: record for record in source}
        assert len(source) == len(by_name) == 2
        assert np.array_equal(by_name[b"a.png"]["image/encoded"], photo(1))
        label = by_name[b"b.png"]["image/class/label"]
        assert builder.info.features["image/class/label"].int2str(label) == "dog"
    assert len(builder.as_data_source(split="train[1:]+test")) == 3


@pytest.mark.parametrize("suffix", [".array_record", ".tfrecord"])
def test_the_summarys_lines_load_the_result(tmp_path, suffix):
    src = tree(tmp_path / "src", {f"cat/{n}.png": encoded(photo(n), "PNG") for n in range(3)})
    convert.images(src, out := tmp_path / f"out/train{suffix}", tfds=True, shards=2)
    lines = loading_lines(str(out))
    assert list(lines) == ["Grain", "TFDS"][suffix == ".tfrecord" :]
    for consumer, code in lines.items():
        exec(code, made := {})
        first, *others = made["dataset"]
        keys = tf.train.Example.FromString(first).features.feature if consumer == "Grain" else first
        assert len(others) == 2 and "image/encoded" in keys


@pytest.mark.parametrize("as_bytes", [False, True])
def test_tfds_reads_arrays_of_every_type(tmp_path, as_bytes):
    dtypes = ["?", "i1", "u1", "i2", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "S3"]
    arrays = {np.dtype(d).name: np.arange(12).reshape(2, 3, 2).astype(d) for d in dtypes}
    arrays |= {"scalar": np.array([0.1, 0.2]), "huge": np.array([1, 2**63], np.uint64)}
    np.savez(tmp_path / "a", **arrays)
    out = tmp_path / "out/test.array_record"
    convert.arrays(tmp_path / "a.npz", out, as_bytes=as_bytes, shuffle=False, tfds=True)
    records = list(tfds.builder_from_directory(out.parent).as_data_source(split="test"))
    for key, array in arrays.items():
        assert np.array([record[key] for record in records]).tolist() == array.tolist(), key


def test_tfds_reads_boxes_and_raw_pixels(tmp_path):
    schema = {
        "image/encoded": rs.Image("raw", size=(48, 64), mode="RGB"),
        "image/object": rs.Boxes({"cat": 1, "dog": 18}, image="image/encoded"),
    }
    boxes = [("dog", 16, 12, 32, 48), ("cat", 0, 0, 8, 6)]
    records = [{"image/encoded": photo(), "image/object": b} for b in (boxes, boxes[:1], [])]
    write(tmp_path / "old", records, schema)
    convert.dataset(tmp_path / "old", tmp_path / "out/train.array_record", tfds=True)
    found = list(tfds.builder_from_directory(tmp_path / "out").as_data_source(split="train"))
    assert np.array_equal(found[0]["image/encoded"], photo())
    assert [list(each["image/object/bbox/xmin"]) for each in found] == [[0.25, 0], [0.25], []]
    assert [list(each["image/object/class/label"]) for each in found] == [[18, 1], [18], []]


def test_we_read_what_tfds_prepares(tmp_path):
    features = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(num_classes=9)}
    info = tfds.core.DatasetInfo(
        builder=tfds.core.DatasetIdentity("digits", tfds.core.Version("1.0.0"), tmp_path, "digits"),
        features=tfds.features.FeaturesDict(features),
    )
    writer = tfds.core.SequentialWriter(info, 5, file_format="array_record")
    writer.initialize_splits(["train"])
    writer.add_examples({"train": [{"image": photo(n), "label": n} for n in range(9)]})
    writer.close_all()
    source = tfds.builder_from_directory(tmp_path).as_data_source(split="train")
    expected = [source[n] for n in range(9)]
    for number, file in enumerate(sorted(tmp_path.glob("digits-*"))):  # use TFDS's file names
        file.rename(tmp_path / f"digits-train.array_record-0000{number}-of-00002")
    dataset = rs.open(tmp_path, decode=True)
    assert dataset.format == "arrayrecord" and rs.verify(tmp_path, deep=True).ok
    for ours, theirs in zip(dataset, expected, strict=True):
        assert ours["label"] == theirs["label"] and np.array_equal(ours["image"], theirs["image"])
