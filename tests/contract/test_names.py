"""Whatever a dataset is named, its path, its pattern and its files all lead back to it."""

import os

import pytest

import recstream as rs
from contract.asking import write
from support.datasets import SCHEMA, ids, rows

NAMES = ["_u", "_", ".u", "._u", "a[1]", "_[!a]", "_x.index", "_x.partial", "_x.manifest.json"]
NAMES += ["_d/t", ".d/t", "d[1]/t", "_d.index/t", "_d.partial/e/t", "t-00000-of-00001", "~"]
NAMES += ["_x.partial.replaced", "_d.partial.replaced/t"]
NAMES += [] if os.name == "nt" else ["*", "**", "_a?", "**/t"]


def check(path, can, out, **options):
    writer = write(path, rows(4), SCHEMA, format=can.name, index=can.indexed, **options)
    for given in (path, writer.pattern, writer.files):
        assert ids(rs.open(given)) == [0, 1, 2, 3], given
        (info,) = rs.info(given)
        assert (info.state, info.files) == ("complete", writer.files)
        assert rs.open(info.pattern).files == writer.files
        assert rs.verify(given).ok and rs.is_complete(given)
        assert rs.salvage(given, out, if_exists="overwrite").records == 4


@pytest.mark.sweep(most=3)
@pytest.mark.parametrize("options", [{}, {"shard_records": 2}], ids=["whole", "sharded"])
def test_every_name(tmp_path, sample, can, options):
    for number, name in enumerate(sample(NAMES, 3)):
        check(tmp_path / str(number) / name, can, tmp_path / "saved", **options)


@pytest.mark.sweep(most=3)
def test_names_in_an_object_store(objects, tmp_path, sample, can):
    for number, name in enumerate(sample(["_u", ".u", "a[1]", "d[1]/_u", "a*"], 2)):
        path = f"objects://bucket/{number}/{name}"
        check(path, can, tmp_path / "saved", shard_records=2, spool_dir=tmp_path)


def test_a_glob_passes_over_the_old_files_that_an_overwrite_moved_aside(tmp_path, can):
    options = {"format": can.name, "index": can.indexed, "shard_records": 2}
    new = write(tmp_path / "t", rows(4), SCHEMA, **options).files
    write(tmp_path / "_t.partial.replaced" / "t", rows(6), SCHEMA, **options)
    for given in (tmp_path / "**" / "t-*", tmp_path / "**", sorted(tmp_path.iterdir())):
        assert rs.open(given).files == new, given
        assert [info.files for info in rs.info(given)] == [new], given
