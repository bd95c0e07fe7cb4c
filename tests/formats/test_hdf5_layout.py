"""The writer's chunks, B-trees and heaps: valid for the HDF5 library, repeatable and bounded."""

import struct
import sys

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream._formats.hdf5 import shard
from support.hdf5 import assert_same, plain_records
from support.running import contents, run, write


def write_columns(path, columns, schema, **options):
    with rs.RecordWriter(path, schema, **options) as writer:
        writer.write_batch(columns)
    return path


@pytest.mark.parametrize(
    ("chunks", "levels"), [(1, 1), (64, 1), (65, 2), (128, 2), (4096, 2), (4097, 3), (8192, 3)]
)
def test_chunk_trees(tmp_path, monkeypatch, chunks, levels):
    monkeypatch.setattr(shard, "_CHUNK_SIZE", 16)
    rows = 2 * chunks - chunks % 2
    columns = {"flat": np.arange(1, rows + 1), "deep": np.arange(2 * rows).reshape(-1, 1, 2)}
    schema = {"flat": "int64", "deep": rs.Array("int32", (1, 2))}
    path = write_columns(tmp_path / "t.h5", columns, schema)
    with h5py.File(path) as file:
        for key, values in columns.items():
            dataset, starts = file[key], []
            for row in [0, rows - 1, *np.random.default_rng(0).integers(0, rows, 100)]:
                assert np.array_equal(dataset[row], values[row])
            assert np.array_equal(dataset[:], values)
            dataset.id.chunk_iter(lambda chunk, to=starts: to.append(chunk.chunk_offset[0]))
            assert starts == list(range(0, rows, 2))

    # Reading never follows a node's siblings, but changing the tree does.
    data, nodes, at = path.read_bytes(), {}, 0
    while (at := data.find(b"TREE\1", at + 1)) > 0:
        nodes[at] = struct.unpack_from("<BHqq", data, at + 5)
    assert max(level for level, *_ in nodes.values()) == levels - 1
    assert sum(right == -1 for *_, right in nodes.values()) == 2 * levels
    assert all(nodes[right][2] == at for at, (*_, right) in nodes.items() if right != -1)


def test_chunks_are_whole_rows_of_a_sensible_size(tmp_path):
    columns = {"small": np.ones((400, 28, 28), "uint8"), "label": np.ones(400, "uint8")}
    write_columns(tmp_path / "t.h5", columns, None)
    large = np.random.default_rng(0).random((2, 1400, 400))
    write_columns(tmp_path / "large.h5", {"x": large}, None, compression="gzip")
    with h5py.File(tmp_path / "t.h5") as file, h5py.File(tmp_path / "large.h5") as other:
        assert (file["small"].chunks, file["label"].chunks) == ((334, 28, 28), (400,))
        assert other["x"].chunks == (1, 1400, 400)
        assert np.array_equal(other["x"], large)


def test_items_of_every_size_around_a_collections(tmp_path):
    rng = np.random.default_rng(0)
    for size in [*range(4040, 4072, 8), 4063, 65_503, 65_504, 65_505, 3_000_000]:
        records = [{"x": rng.bytes(size)}, {"x": b""}]
        for count in (1, 2):
            write(tmp_path / f"{size}-{count}.h5", records[:count])
            assert plain_records(tmp_path / f"{size}-{count}.h5") == records[:count]


def test_more_tiny_items_than_a_collection_can_number(tmp_path):
    texts = ["" if n % 50 else str(n) for n in range(70_000)]
    write_columns(tmp_path / "t.h5", {"x": texts}, {"x": "str"})
    write(tmp_path / "one.h5", [{"x": texts}], {"x": rs.Array("str", len(texts))})
    assert plain_records(tmp_path / "t.h5") == [{"x": text} for text in texts]
    assert plain_records(tmp_path / "one.h5") == [{"x": texts}]


def test_the_most_columns(tmp_path):
    record = {f"c{n}": n if n % 2 else f"{n:01000}" for n in range(1024)}
    write(tmp_path / "t.h5", [record] * 8, compression="gzip")
    assert plain_records(tmp_path / "t.h5") == [record] * 8
    assert (tmp_path / "t.h5").stat().st_size < 2 * 512 * 8 * 1000


def test_h5py_can_change_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(shard, "_CHUNK_SIZE", 64)
    records = [{"g/text": str(n), **{f"n{k}": n for k in range(10)}} for n in range(600)]
    write(tmp_path / "t.h5", records, compression="gzip")
    with h5py.File(tmp_path / "t.h5", "r+") as file:
        file["new"] = file["g/new"] = np.arange(600)
        file.attrs["note"] = file["n0"].attrs["note"] = file["g"].attrs["note"] = "added"
        file["n0"][::7] = 2**62 + 12345
        file["g/text"][:2] = ["changed", ""]
        del file["n1"]
    for n, record in enumerate(records):
        record |= {"new": n, "g/new": n, "n0": n if n % 7 else 2**62 + 12345}
        del record["n1"]
    records[0]["g/text"], records[1]["g/text"] = "changed", ""
    assert plain_records(tmp_path / "t.h5") == records
    with h5py.File(tmp_path / "t.h5") as file:
        assert [file[key].attrs["note"] for key in ("/", "n0", "g")] == ["added"] * 3


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_the_bytes_depend_on_the_records_alone(tmp_path, compression):
    rng, count = np.random.default_rng(0), 1500
    columns = {
        "fixed": rng.integers(0, 9, (count, 300), "int32"),
        "blob": [rng.bytes(size) for size in rng.integers(0, 900, count)],
        "texts": [[str(n), "é" * (n % 90)] for n in range(count)],
        "boxes": [rng.random((n % 5, 4), "float32") for n in range(count)],
        "pixels": rng.integers(0, 9, (count, 20, 20), "uint8"),
    }
    schema = {
        "fixed": rs.Array("int32", 300),
        "blob": "bytes",
        "texts": rs.Array("str", 2),
        "boxes": rs.Array("float32", (None, 4)),
        "pixels": rs.Image("raw"),
    }
    records = [{key: values[n] for key, values in columns.items()} for n in range(count)]

    def flushing(writer):
        for n, record in enumerate(records):
            writer.write(record)
            if n % 97 == 0:
                writer.flush()

    ways = [
        (flushing, {"memory": "8MB", "workers": 1}),
        (lambda writer: writer.write_batch(columns), {"workers": 4}),
        (lambda writer: writer.write_many(records), {"memory": "20MB"}),
        (lambda writer: writer.write_many(range(count), records.__getitem__), {"workers": 3}),
    ]
    for n, (feed, options) in enumerate(ways):
        path = tmp_path / str(n) / "t.h5"
        options |= {"compression": compression, "shard_size": "2MB"}
        with rs.RecordWriter(path, schema, **options) as writer:
            feed(writer)
        assert contents(path.parent) == contents(tmp_path / "0")
    assert len(writer.files) == 2
    assert_same([record for file in writer.files for record in plain_records(file)], records)


MEASURED = """
import re, isal.isal_zlib
def status(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
record = {record}
before = status("VmRSS")
with rs.RecordWriter(sys.argv[1], memory="8MB", compression={compression!r}) as writer:
    for _ in range({count}):
        writer.write(record)
print(status("VmHWM") - before)
os.remove(writer.files[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("record", "count", "compression", "working_set"),
    [
        ("{f'c{n}': np.ones(100) if n % 2 else 'x' * 800 for n in range(1024)}", 120, "gzip", 0),
        ("{'x': np.ones(5_000_000)}", 3, None, 2 * 40e6),
        ("{'x': np.random.default_rng(0).random(4_000_000)}", 3, "gzip", 3 * 32e6),
    ],
    ids=["many columns", "large rows", "large compressed rows"],
)
def test_bounded(tmp_path, record, count, compression, working_set):
    script = MEASURED.format(record=record, count=count, compression=compression)
    assert int(run(script, tmp_path / "t.h5").stdout) <= 8e6 + 32 * 2**20 + working_set
