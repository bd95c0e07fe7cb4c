"""Killed writers, truncation and flipped bits are reported, and never harm the reading process."""

import random
import signal
import struct
import sys

import h5py
import numpy as np
import psutil
import pytest

import recstream as rs
from recstream._formats.hdf5 import child
from recstream.errors import CorruptDataError
from support.errors import raises
from support.hdf5 import plain_file, ragged, reader_of
from support.running import run, write
from support.systems import POSIX_ONLY

KILLED = """
import h5py, signal
files = []
for libver in ("earliest", "latest"):
    for flushed in ("never", "midway", "last"):
        file = h5py.File(f"{sys.argv[1]}/{libver}-{flushed}.h5", "w", libver=libver)
        files.append(file)
        dataset = file.create_dataset("x", (0, 500), "f8", maxshape=(None, 500), chunks=(50, 500))
        for step in range(10):
            dataset.resize(50 * step + 50, 0)
            dataset[-50:] = step
            if (flushed, step) in (("midway", 4), ("last", 9)):
                file.flush()
os.kill(os.getpid(), signal.SIGKILL)
"""


def only_problem(path):
    (problem,) = rs.verify(path).problems
    assert problem.file == str(path)
    return problem


def overwrite(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


@POSIX_ONLY
def test_a_writer_that_was_killed(tmp_path):
    assert run(KILLED, tmp_path, check=False).returncode == -signal.SIGKILL
    paths = list(tmp_path.iterdir())
    assert len(paths) == 6
    for path in paths:
        assert "never closed" in only_problem(path).reason
        with pytest.raises(rs.CorruptDataError, match="killed"):
            rs.open(path)
    h5py.File(tmp_path / "earliest-midway.h5", "r+").close()  # as the message says
    assert len(list(rs.open(tmp_path / "earliest-midway.h5"))) == 250


def test_the_flags_that_early_releases_left_set_are_no_damage(tmp_path):
    path = plain_file(tmp_path / "t.h5", {"x": [1]})
    overwrite(path, 20, b"\3")
    assert rs.verify(path).ok


@pytest.mark.parametrize("libver", [None, "latest"])
@pytest.mark.parametrize(("chunks", "first"), [((10, 4), 30), ((10, 3), 30), (None, 0)])
def test_rows_that_were_never_written(tmp_path, libver, chunks, first):
    with h5py.File(path := tmp_path / "t.h5", "w", libver=libver) as file:
        dataset = file.create_dataset("x", (100, 4), "i4", chunks=chunks)
        if chunks:
            dataset[:30] = dataset[90:] = 7
    problem, rows = only_problem(path), []
    assert ("never written" in problem.reason, problem.record) == (True, first)
    with pytest.raises(rs.CorruptDataError, match="never written"):
        len(rs.open(path))
    with pytest.raises(rs.CorruptDataError, match="never written"):
        for record in rs.open(path):
            rows.append(record["x"].tolist())
    assert rows == [[7] * 4] * first


@pytest.mark.parametrize("libver", [None, "latest"])
@pytest.mark.parametrize("chunks", [None, (100, 100)])
def test_a_cut(tmp_path, libver, chunks):
    path = plain_file(tmp_path / "t.h5", {"x": np.ones((1000, 100), "u1")}, libver, chunks=chunks)
    data = path.read_bytes()
    for lost, record in ((1, 999), (25_050, 749), (len(data) - 100, None)):
        path.write_bytes(data[:-lost])
        problem = only_problem(path)
        assert "cut short" in problem.reason
        assert (problem.record, problem.offset) == (record, len(data) - lost)
    for size in (0, 9, 30):
        path.write_bytes(data[:size])
        assert only_problem(path).offset == 0


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"fletcher32": True}], ids=str)
def test_flipped_bits_in_chunks_with_checksums(tmp_path, options):
    x = np.random.default_rng(0).integers(0, 9, (100, 50))
    path = plain_file(tmp_path / "t.h5", {"x": x}, chunks=(10, 50), **options)
    with h5py.File(path) as file:
        starts = [file["x"].id.get_chunk_info(n).byte_offset for n in (3, 8)]
    for start in starts:
        overwrite(path, start + 200, bytes([path.read_bytes()[start + 200] ^ 4]))
    report = rs.verify(path)
    assert [(p.record, p.offset) for p in report.problems] == [(30, starts[0]), (80, starts[1])]
    assert report.records == 80
    assert np.array_equal(rs.open(path)[40]["x"], x[40])
    with raises(rs.CorruptDataError, "'x'.*checksum", record=30):
        list(rs.open(path))


def test_text_that_is_not_utf8(tmp_path):
    path = plain_file(tmp_path / "t.h5", {"x": ["a", "b", "needle", "c"]})
    overwrite(path, path.read_bytes().index(b"needle"), b"\xff")
    assert "record 2: dataset 'x' has text that is not the UTF-8" in str(only_problem(path))


def peak_of_child():
    """Returns 0 if there is no child process, or it has exited."""
    if sys.platform != "linux" or not child._child:
        return 0
    with open(f"/proc/{child._child.process.pid}/status") as status:
        return sum(int(line.split()[1]) * 1024 for line in status if "VmHWM" in line)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_a_length_that_claims_gigabytes(tmp_path):
    path = plain_file(tmp_path / "t.h5", {"x": ragged([[1], [2, 3], [4]], "u1")})
    with h5py.File(path) as file:
        at = file["x"].id.get_offset() + 16
    overwrite(path, at, struct.pack("<I", 2**30))
    child.stop()
    assert only_problem(path).record == 1
    assert 0 < peak_of_child() < 150e6


def test_a_count_that_claims_trillions(tmp_path):
    path = plain_file(tmp_path / "t.h5", {"x": np.arange(777)}, chunks=(7,), maxshape=(None,))
    overwrite(path, path.read_bytes().index(struct.pack("<Qq", 777, -1)), struct.pack("<Q", 2**42))
    with raises(rs.CorruptDataError, record=777):
        list(rs.open(path))


def test_a_heap_that_makes_the_library_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(child, "_SECONDS", 0.15)
    path = plain_file(tmp_path / "t.h5", {"x": ["a"]})
    overwrite(path, path.read_bytes().index(b"GCOL") + 16, bytes(16))  # free space of no length
    assert only_problem(path).record == 0
    assert len(list(rs.open(plain_file(tmp_path / "sound.h5", {"x": ["a"]})))) == 1


def test_a_crash_of_the_library(tmp_path, monkeypatch):
    """No single file crashes every release of the library."""
    crash = "import h5py, os; h5py.h5s.create_simple = lambda *_: os.abort(); serve("
    monkeypatch.setattr(child, "_PROGRAM", child._PROGRAM.replace("serve(", crash))
    child.stop()
    problem = only_problem(plain_file(tmp_path / "t.h5", {"x": [1]}))
    child.stop()
    assert ("makes the HDF5 library crash" in problem.reason, problem.record) == (True, 0)


def sound_file(path, kind):
    numbers, texts = np.arange(120).reshape(20, 6), [f"text {n}" for n in range(20)]
    rows = [range(n % 4) for n in range(20)]
    if kind == "ours":
        schema = {"g/x": rs.Array("int16", 6), "text": "str", "r": rs.Sequence("float32")}
        records = [
            dict(zip(schema, row, strict=True)) for row in zip(numbers, texts, rows, strict=True)
        ]
        write(path, records, schema, compression="gzip")
    else:
        columns = {"g/x": numbers, "text": texts, "r": ragged(rows, "f4")}
        plain_file(path, columns, kind, **({"compression": "gzip"} if kind == "latest" else {}))
    return path.read_bytes()


def damaged(data, rng):
    data = bytearray(data)
    at = rng.choice([n for n, byte in enumerate(data) if byte]) + rng.randrange(4)
    how = rng.choice(["flip", "flip", "overwrite", "overwrite", "cut"])
    if how == "cut":
        del data[at:]
    elif how == "flip":
        data[min(at, len(data) - 1)] ^= 1 << rng.randrange(8)
    else:
        size = rng.choice([1, 4, 8, 64])
        data[at : at + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
    return data


@pytest.mark.sweep(most=1)
@pytest.mark.parametrize("kind", ["ours", "earliest", "latest"])
def test_any_damage_gives_records_or_an_error(tmp_path, monkeypatch, sample, kind):
    monkeypatch.setattr(child, "_SECONDS", 0.15)
    child.stop()
    data, rng, caught = sound_file(tmp_path / "sound.h5", kind), random.Random(0), 0
    before = psutil.Process().memory_info().rss
    for number, content in sample(enumerate(damaged(data, rng) for _ in range(40))):
        (path := tmp_path / f"{number}.h5").write_bytes(content)
        count, problems = reader_of(path).check()
        caught += bool(problems)
        if any("loop forever" in problem.reason for problem in problems):
            continue  # each further call would wait as long
        try:
            reader = reader_of(path)
            assert len(list(reader.read())) == reader.count() <= len(data)
            assert problems or count == reader.count()
            reader.embedded()
            reader.records_in(str(path), 100, 5000)
        except CorruptDataError:
            assert problems
        assert peak_of_child() < 250e6
    assert caught > (15 if sample.full else 0)
    assert psutil.Process().memory_info().rss - before < 50e6
