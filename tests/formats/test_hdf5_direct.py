"""Compares rows read in the calling thread with h5py, and checks what is left to the library."""

import os
import pickle
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recstream as rs
from recstream._core import filters as core
from recstream._formats.hdf5 import blocks, child, direct, filters
from support.batches import assert_batches
from support.errors import raises
from support.hdf5 import assert_same, plain_file, ragged
from support.running import write
from support.sweeps import examples

FILTERS = [
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf", "shuffle": True},
    {"fletcher32": True},
]


@pytest.fixture
def jobs(monkeypatch):
    """The names of the jobs that are sent to the child process."""
    names, ask = [], child.ask

    def recorded(job, *arguments, **options):
        names.append(job)
        return ask(job, *arguments, **options)

    monkeypatch.setattr(child, "ask", recorded)
    return names


def assert_reads(path, expected, key="x"):
    """Reads in order, in parts, in batches and by index."""
    dataset, records = rs.open(path), [{key: value} for value in expected]
    rows = np.random.default_rng(0).integers(0, len(records), 40).tolist()
    assert_same(dataset[rows] + [dataset[row] for row in rows], [records[row] for row in rows * 2])
    assert_same([record for rank in range(3) for record in dataset.part(rank, 3)], records)
    assert_batches(dataset, 5, [] if isinstance(next(dataset.batches(1))[key], list) else [key])


@examples(100)
@given(data=st.data())
def test_any_chunks_and_filters(tmp_path_factory, data):
    shape = data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=4))
    options = data.draw(st.sampled_from(FILTERS)) | {
        "chunks": tuple(data.draw(st.sampled_from([side, 1, 2, 4, 12])) for side in shape),
        "maxshape": data.draw(st.sampled_from([(None,) * len(shape), (12,) * len(shape)])),
    }
    dtype = np.dtype(data.draw(st.sampled_from(["u1", "<i2", ">i4", "f8", "c16", "?"])))
    most = data.draw(st.sampled_from([2, 2**31]))  # LZF is skipped where it gains nothing
    values = np.random.default_rng(0).integers(0, most, shape).astype(dtype)
    path = tmp_path_factory.mktemp("h5") / "t.h5"
    libver, block = data.draw(st.sampled_from([(None, 0), ("latest", 0), (None, 512)]))
    with h5py.File(path, "w", libver=libver, userblock_size=block) as file:
        file.create_dataset("x", data=values, **options)
    values = values.astype(dtype.newbyteorder("="))
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(blocks.Blocks, "_from_library")
        assert_reads(path, values.tolist() if values.ndim == 1 else list(values))


@pytest.mark.parametrize("options", [{}, {"chunks": (7,), "compression": "gzip"}], ids=str)
@pytest.mark.parametrize("kind", ["text", "numbers"])
def test_items_written_in_any_order_and_written_again(tmp_path, jobs, kind, options):
    rng = np.random.default_rng(0)
    sizes = [0, 1, 7, 8, 9, 100, 3000, 9000, 70_000]
    dtype = h5py.string_dtype() if kind == "text" else h5py.vlen_dtype("int16")
    with h5py.File(path := tmp_path / "t.h5", "w", userblock_size=512) as file:
        dataset = file.create_dataset("x", (60,), dtype, **options)
        for row in rng.integers(0, 60, 120):
            size = rng.choice(sizes)
            dataset[row] = f"{row}é"[-size:] * size if kind == "text" else np.full(size, row, "i2")
        expected = list(dataset.asstr() if kind == "text" else dataset)
    assert_reads(path, expected)
    assert "block" not in jobs


def test_many_large_items_at_once(tmp_path, jobs):
    blobs = [bytes([n]) * (500_001 + n) for n in range(12)]
    write(tmp_path / "t.h5", [{"x": blob} for blob in blobs])
    dataset = rs.open(tmp_path / "t.h5")
    assert dataset[0] and [record["x"] for record in dataset[list(range(12))]] == blobs
    assert [batch["x"] for batch in dataset.batches(11)] == [blobs[:11], blobs[11:]]
    assert "block" not in jobs


def test_a_checksum_before_the_other_filters_as_netcdf_has_it(tmp_path, jobs):
    values = np.arange(60.0).reshape(20, 3)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk((3, 3))
    creation.set_fletcher32(), creation.set_shuffle(), creation.set_deflate(1)
    with h5py.File(tmp_path / "t.h5", "w") as file:
        space = h5py.h5s.create_simple(values.shape)
        h5py.Dataset(h5py.h5d.create(file.id, b"x", h5py.h5t.IEEE_F64LE, space, creation))[:] = (
            values
        )
    assert_reads(tmp_path / "t.h5", list(values))
    assert "block" not in jobs


@pytest.mark.parametrize(
    ("padding", "is_direct"), [(h5py.h5t.STR_NULLTERM, True), (h5py.h5t.STR_SPACEPAD, False)]
)
def test_text_that_is_padded_in_other_ways(tmp_path, jobs, padding, is_direct):
    (stored := h5py.h5t.C_S1.copy()).set_size(4)
    stored.set_strpad(padding)
    with h5py.File(tmp_path / "t.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"x", stored, h5py.h5s.create_simple((3,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"a\0bc", b"ab  ", b"abcd"]), stored)
        expected = file["x"][:].tolist()
    assert_reads(tmp_path / "t.h5", expected)
    assert ("block" not in jobs) == is_direct


def test_the_library_reads_only_the_columns_that_need_it(tmp_path, jobs):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("a", data=np.arange(90), scaleoffset=0)
        file["b"] = -np.arange(90)
    dataset, rows = rs.open(path), [5, 89, 5, *range(60)]
    assert [list(each.items()) for each in dataset[rows]] == [[("a", n), ("b", -n)] for n in rows]
    assert jobs.count("block") == 2
    assert_batches(dataset, 7, ["a", "b"])
    jobs.clear()
    assert list(rs.open(path, fields=["b"])) == [{"b": -n} for n in range(90)]
    assert "block" not in jobs


@pytest.mark.timeout(60)
def test_threads_read_while_the_child_is_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(filters, "CACHE_SIZE", 20_000)  # so that they evict each other's chunks
    x, text = np.arange(6000).reshape(600, 10), [str(n) for n in range(600)]
    dataset = rs.open(plain_file(tmp_path / "t.h5", {"x": x, "text": text}, compression="gzip"))
    start = threading.Barrier(4)

    def read(seed):
        start.wait()
        rows = np.random.default_rng(seed).integers(0, 600, 200).tolist()
        return all((dataset[n]["text"], dataset[n]["x"][3]) == (text[n], x[n, 3]) for n in rows)

    assert dataset[0]["text"] == "0"
    assert pickle.loads(pickle.dumps(dataset))[599]["text"] == "599"
    with child._lock, ThreadPoolExecutor(4) as pool:
        assert all(pool.map(read, range(4)))
    assert filters._kept_size <= 20_000 or len(filters._kept) == 1


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}], ids=str)
def test_a_replaced_file_is_noticed_though_its_chunk_is_cached(tmp_path, options):
    path = plain_file(tmp_path / "t.h5", {"x": np.arange(9)}, **options)
    dataset = rs.open(path)
    assert (dataset[1], dataset[2]) == ({"x": 1}, {"x": 2})
    os.utime(plain_file(tmp_path / "new.h5", {"x": np.arange(9)[::-1]}, **options), (1, 1))
    os.replace(tmp_path / "new.h5", path)
    for read in (lambda: dataset[1], lambda: list(dataset), lambda: list(dataset.batches(2))):
        with pytest.raises(rs.CorruptDataError, match="has changed"):
            read()
    path.unlink()
    with pytest.raises(FileNotFoundError):
        dataset[1]


def test_maps_are_small_and_share_a_limit(tmp_path, monkeypatch, jobs):
    values = np.arange(1000)
    before = direct._maps_size
    dataset = rs.open(plain_file(tmp_path / "plain.h5", {"x": values}, chunks=(1,)))
    assert dataset[999] == {"x": 999} and direct._maps_size - before < 1000
    path = plain_file(tmp_path / "t.h5", {"x": values}, chunks=(1,), fletcher32=True)
    monkeypatch.setattr(direct, "_MAPS_SIZE", direct._maps_size + 24_000)
    first, second = rs.open(path), rs.open(path)
    assert first[7] == {"x": 7} and "block" not in jobs
    assert second[7] == {"x": 7} and jobs.pop() == "block"
    del first
    assert rs.open(path)[7] == {"x": 7} and "block" not in jobs


def test_many_chunks_are_listed_only_once_that_pays(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(direct, "_CHUNKS_AT_ONCE", 10)
    dataset = rs.open(plain_file(tmp_path / "t.h5", {"x": np.arange(3000)}, chunks=(1,)))
    assert dataset[0] == {"x": 0} and "layout" not in jobs
    assert [dataset[n]["x"] for n in range(100)] == list(range(100))
    assert jobs[-1] == "layout" and jobs.count("block") < 20


@pytest.mark.sweep(most=3)
@pytest.mark.parametrize(
    ("where", "skip", "patch"),
    [
        ("reference", 0, struct.pack("<I", 2**31)),
        ("reference", 0, struct.pack("<I", 1000)),
        ("reference", 4, struct.pack("<Q", 2**63 + 5)),
        ("reference", 4, struct.pack("<Q", 40)),
        ("reference", 12, struct.pack("<I", 77)),
        ("collection", 0, b"GCOX"),
        ("collection", 8, struct.pack("<Q", 2**40)),
        ("collection", 24, struct.pack("<Q", 2**64 - 16)),
    ],
)
def test_a_damaged_heap_gets_the_librarys_verdict(tmp_path, monkeypatch, where, skip, patch):
    monkeypatch.setattr(child, "_SECONDS", 0.15)
    path = plain_file(tmp_path / "t.h5", {"x": ragged([[1, 2], [3]], "u1")})
    data = bytearray(path.read_bytes())
    with h5py.File(path) as file:
        at = skip + (file["x"].id.get_offset() if where == "reference" else data.index(b"GCOL"))
    data[at : at + len(patch)] = patch
    path.write_bytes(data)
    with raises(rs.CorruptDataError, record=0):
        rs.open(path)[0]


@pytest.mark.parametrize("size", [7, 9, 10**7])
def test_a_chunk_that_inflates_to_another_size_is_declined(size):
    with pytest.raises(filters.Declined):
        filters.Chunks(((1, ()),), 8, 1).decoded(zlib.compress(bytes(size)), 0)


@pytest.mark.parametrize(
    "data", [b"\0" * 6, b"\xff" * 6, b"abcde", b"\xff\xfe\1" * 1_500_001], ids=len
)
def test_fletcher32_is_the_librarys(tmp_path, data):
    options = {"chunks": (len(data),), "fletcher32": True}
    with h5py.File(
        plain_file(tmp_path / "t.h5", {"x": np.frombuffer(data, "u1")}, **options)
    ) as file:
        _, stored = file["x"].id.read_direct_chunk((0,))
    assert struct.pack("<I", core.fletcher32(stored, len(data))) == stored[-4:]
