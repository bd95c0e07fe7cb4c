"""`verify` reports whether any file is intact, whether or not it is a table."""

import struct
import sys

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream._formats.hdf5 import child
from recstream._problem import is_unsupported
from support import hdf5_tools
from support.damage import flip
from support.errors import raises
from support.hdf5 import plain_file, ragged
from support.hdf5_tools import ROWS, TOOLS, made_by
from support.running import write

NO_TABLE = {"a": np.ones((100, 9)), "b": np.ones((60, 7))}


@pytest.mark.sweep
@pytest.mark.parametrize("libver", [None, "latest"])
@pytest.mark.parametrize("tool", TOOLS)
def test_other_tools_files_are_sound_and_open_as_the_refusal_says(tmp_path, tool, libver):
    choice, keys = made_by(tool, path := tmp_path / "t.h5", libver=libver)
    report, (info,) = rs.verify(path, deep=True), rs.info(path)
    assert (report.problems, report.records, info.state) == ([], ROWS * (not choice), "unproven")
    assert "damaged" not in str(report)
    for name, value in choice.items():
        with raises(rs.UsageError, cure=f"{name}={value!r}".replace("'", '"')):
            rs.open(path)
    records = list(rs.open(path, **choice))
    assert (len(records), list(records[0])) == (ROWS, keys)


def test_notes_name_what_was_not_there_to_read(tmp_path):
    made_by(hdf5_tools.links_to_other_files, tmp_path / "a.h5")
    assert "'gone', 'raw' in other files" in str(rs.verify(tmp_path / "a.h5"))
    made_by(hdf5_tools.netcdf_with_fill_values, tmp_path / "b.h5")
    assert "part of 'seldom' unwritten" in str(rs.verify(tmp_path / "b.h5"))


@pytest.mark.parametrize("count", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_damage_in_the_last_of_many_datasets(tmp_path, count):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        for number in range(count):
            file[f"{number:06}"] = np.ones(number % 3 + 1)
        last = file.create_dataset("z", data=np.arange(99), fletcher32=True)
        at = last.id.get_chunk_info(0).byte_offset
    assert rs.verify(path).ok
    flip(path, at)
    (problem,) = rs.verify(path).problems
    assert "'z' is damaged (a chunk fails its checksum" in problem.reason


@pytest.mark.sweep
@pytest.mark.parametrize("others", [NO_TABLE, {"x": np.ones((5000, 9))}], ids=["none", "table"])
@pytest.mark.parametrize("kind", ["dense", "sparse", "items", "scalar", "attribute"])
def test_damage_outside_the_records(tmp_path, kind, others):
    with h5py.File(plain_file(path := tmp_path / "t.h5", others), "r+") as file:
        if kind in ("dense", "sparse"):
            options = {"chunks": (2, 3, 2), "compression": "gzip", "fillvalue": 0}
            dataset = file.create_dataset("mean", (41, 31, 5), "i4", **options)
            dataset[0 if kind == "dense" else 40 :] = 1
            at = dataset.id.get_chunk_info_by_coord((40, 30, 4)).byte_offset + 9
        elif kind == "items":
            file.create_dataset("names", data=[[str(n), "a"] for n in range(300)], chunks=(70, 2))
        elif kind == "scalar":
            file["mean"] = "text"
        else:
            file.create_group("mean").attrs["unit"] = "text"
    assert rs.verify(path).ok
    flip(path, at if kind in ("dense", "sparse") else path.read_bytes().rindex(b"GCOL"))
    (problem,) = rs.verify(path).problems
    assert ("'names' is damaged" if kind == "items" else "'mean' is damaged") in problem.reason


def test_rows_that_were_never_written_in_a_file_that_is_no_table(tmp_path):
    with h5py.File(plain_file(path := tmp_path / "t.h5", NO_TABLE), "r+") as file:
        file.create_dataset("c", (30,), "i4", chunks=(10,))[:10] = 1
    (problem,) = rs.verify(path).problems
    assert "'c' has 30 rows, but row 10 was never written" in problem.reason


def test_a_crash_names_its_dataset(tmp_path, monkeypatch):
    crash = (
        "import h5py, os; made = h5py.h5s.create_simple; h5py.h5s.create_simple = "
        "lambda shape: os.abort() if shape == (60, 7) else made(shape); serve("
    )
    monkeypatch.setattr(child, "_PROGRAM", child._PROGRAM.replace("serve(", crash))
    child.stop()
    (problem,) = rs.verify(plain_file(tmp_path / "t.h5", NO_TABLE)).problems
    child.stop()
    assert problem.reason.startswith("at 'b', ") and "library crash" in problem.reason


@pytest.mark.slow
def test_large_items_and_long_datasets_are_read_in_steps(tmp_path):
    with h5py.File(plain_file(path := tmp_path / "t.h5", NO_TABLE), "r+") as file:
        file["blobs"] = ragged([np.zeros(4_000_000)] * 40, "u1")
        long = file.create_dataset("long", (400, 10**6), "u1", chunks=(1, 10**6), compression=1)
        long[:] = 1
        last = long.id.get_chunk_info(399)
    assert rs.verify(path).ok
    flip(path, last.byte_offset + last.size - 1)
    assert "'long' is damaged" in str(rs.verify(path))
    path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_a_length_that_claims_gigabytes_in_a_file_that_is_no_table(tmp_path):
    path = plain_file(tmp_path / "t.h5", NO_TABLE | {"c": ragged([[1], [2, 3]] * 20, "u1")})
    with h5py.File(path) as file, open(path, "r+b") as raw:
        raw.seek(file["c"].id.get_offset() + 16)
        raw.write(struct.pack("<I", 2**31))
    assert "'c' is damaged" in str(rs.verify(path))


def test_a_missing_filter_leaves_its_dataset_unchecked_and_the_rest_checked(tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        odd = file.create_dataset("a", (2,), "u1", compression=300, allow_unknown_filter=True)
        odd.id.write_direct_chunk((0,), b"ab")
        at = file.create_dataset("b", data=[1, 2], fletcher32=True).id.get_chunk_info(0).byte_offset
    assert list(map(is_unsupported, rs.verify(path).problems)) == [True]
    assert list(rs.open(path, fields=["b"])) == [{"b": 1}, {"b": 2}]
    flip(path, at)
    assert list(map(is_unsupported, rs.verify(path).problems)) == [True, False]


def test_our_own_file_that_was_added_to_or_has_lost_rows(tmp_path):
    write(path := tmp_path / "t.h5", [{"a": n, "b": n} for n in range(50)])
    (tmp_path / "_t.h5.manifest.json").unlink()
    with h5py.File(path, "r+") as file:
        file["embeddings"] = np.ones((40, 9))
    assert rs.verify(path).ok and rs.open(path, fields=["b"])[49] == {"b": 49}
    with h5py.File(path, "r+") as file:
        del file["embeddings"], file["b"]
        file["b"] = np.arange(49)
    assert [problem.record for problem in rs.verify(path).problems] == [49]
    with raises(rs.CorruptDataError, "differ in length"):
        rs.open(path)
