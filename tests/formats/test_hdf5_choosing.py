"""`group` and `fields` choose a table among another tool's datasets."""

import h5py
import numpy as np
import pytest

import recstream as rs
from support import hdf5_tools
from support.errors import raises
from support.hdf5 import plain_file
from support.hdf5_tools import made_by


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h5")
    with h5py.File(folder / "t.h5", "w") as file:
        for split, rows in (("train", 40), ("test", 30)):
            file[f"{split}/x/a"], file[f"{split}/x/b"] = np.arange(rows), -np.arange(rows)
            file[f"{split}/y"] = np.arange(rows) + rows
        file["train/classes"], file["count"], file[b"caf\xe9"] = [b"a", b"b"], 70, [1, 2]
        file["latest"], file["test/z"] = h5py.SoftLink("/train"), h5py.SoftLink("x/b")
        file["loop"], file["dangling"] = h5py.SoftLink("/loop"), h5py.SoftLink("/nothing")
        file["far"] = h5py.ExternalLink(plain_file(folder / "far.h5", {"g/x": [1]}), "/g")
        file["via"] = h5py.SoftLink("/far")
        file["rows"] = np.array([(7, file.ref)] * 2, [("id", "i2"), ("to", h5py.ref_dtype)])
    return folder / "t.h5"


@pytest.mark.parametrize(
    ("choice", "rows", "second"),
    [
        ({"group": "train"}, 40, {"x/a": 1, "x/b": -1, "y": 41}),
        ({"group": "/test/x/"}, 30, {"a": 1, "b": -1}),
        ({"group": "latest/x"}, 40, {"a": 1, "b": -1}),
        ({"group": "/", "fields": ["test/y"]}, 30, {"test/y": 31}),
        ({"group": "test", "fields": ["y", "x", "z"]}, 30, {"y": 31, "x/a": 1, "x/b": -1, "z": -1}),
        ({"fields": ["train/classes"]}, 2, {"train/classes": b"b"}),
        ({"fields": ["rows/id", "caf\\xe9"]}, 2, {"rows/id": 7, "caf\\xe9": 2}),
    ],
    ids=str,
)
def test_a_choice(path, choice, rows, second):
    dataset, (info,) = rs.open(path, **choice), rs.info(path, **choice)
    assert (len(dataset), info.records, list(info.schema)) == (rows, rows, list(second))
    assert list(dataset[1].items()) == list(list(dataset)[1].items()) == list(second.items())


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"group": "trian"}, "no group 'trian'.*'train'"),
        ({"group": "zzz"}, "no group 'zzz'; it has .*'test/x'"),
        ({"group": "loop"}, "no group 'loop'"),
        ({"group": "a\0b"}, "no group"),
        ({"group": "train/y/z"}, "no group"),
        ({"group": "train/y"}, r'is a dataset.*fields=\["train/y"\]'),
        ({"group": "far"}, "'far' is an external link"),
        ({"group": "via"}, "'far' is an external link"),
        ({"fields": ["via/x"]}, "is an external link"),
        ({"fields": ["train/yy"]}, "no field 'train/yy'.*'train/y'"),
        ({"fields": ["dangling"]}, "no field 'dangling'"),
        ({"fields": [""]}, "no field ''"),
        ({"fields": ["train/y/z"]}, "no field 'train/y/z'"),
        ({"fields": ["count"]}, "'count' is a single value"),
        ({"fields": ["rows"]}, "'rows/to' holds references"),
        ({"fields": ["train/y", "train/classes"]}, "differ in length"),
    ],
    ids=str,
)
def test_a_choice_that_gives_no_table(path, choice, message):
    with raises(rs.UsageError, message):
        rs.open(path, **choice)


@pytest.mark.slow
def test_a_group_among_too_many_datasets(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["0/x"] = [1, 2]
        for number in range(1, 4100):
            file[f"{number}/x"] = file["0/x"]
    with raises(rs.UsageError, "one for each", cure='group="0"'):
        rs.open(tmp_path / "t.h5")
    assert list(rs.open(tmp_path / "t.h5", group="4099")) == [{"x": 1}, {"x": 2}]


def test_scales_are_read_if_they_are_named_or_all_agree(tmp_path):
    made_by(hdf5_tools.netcdf_with_coordinates, tmp_path / "t.h5")
    assert rs.open(tmp_path / "t.h5", fields=["lon"])[35] == {"lon": 35}
    with h5py.File(tmp_path / "t.h5", "r+") as file:
        del file["lon_2"], file["heat"], file["lon"]
    assert rs.open(tmp_path / "t.h5")[7] == {"lat": 7, "time": 7}
