"""The first release wrote TFRecord under the suffixes of later formats, and that still works."""

import os

import pytest

import recstream as rs
from recstream import convert
from recstream._formats import FORMATS
from support.datasets import SCHEMA, ids, rows
from support.jobs import stopped
from support.running import write

LATER = [suffix for each in FORMATS.values() if each.version > 1 for suffix in each.suffixes]
pytestmark = [
    pytest.mark.parametrize("suffix", [*LATER, ".tar.gz"]),
    pytest.mark.filterwarnings("ignore:.*its name says"),
]
OLD = {"format": "tfrecord", "shard_records": 2}


def check(path, count):
    stem, end = (path.name[:-3], ".gz") if path.suffix == ".gz" else (path.name, "")
    dataset = rs.open(path)
    assert (dataset.format, ids(dataset)) == ("tfrecord", list(range(count)))
    assert os.path.basename(dataset.files[0]) == f"{stem}-00000-of-00002{end}"
    assert rs.verify(path).ok and rs.open(rs.info(path)[0].pattern).files == dataset.files


def test_the_manifest_decides(tmp_path, suffix):
    write(path := tmp_path / f"x{suffix}", rows(4), SCHEMA, **OLD)
    assert write(path, rows(4), SCHEMA, shard_records=2, if_exists="resume").stats.resumed == 4
    write(path, rows(3), SCHEMA, shard_records=2, if_exists="overwrite")
    write(path, rows(5, start=3), if_exists="append")
    check(path, 5)


def test_the_journal_decides(tmp_path, suffix):
    stopped(path := tmp_path / f"x{suffix}", lambda w: w.write_many(rows(3)), SCHEMA, **OLD)
    assert write(path, rows(4), SCHEMA, shard_records=2, if_exists="resume").stats.resumed == 2
    check(path, 4)


def test_a_part_decides(tmp_path, suffix):
    write(path := tmp_path / f"x{suffix}", rows(2), SCHEMA, part=(0, 2), **OLD)
    write(path, rows(4, start=2), SCHEMA, part=(1, 2), shard_records=2)
    rs.merge(path)
    check(path, 4)


def test_so_it_does_for_a_converter(tmp_path, suffix):
    write(source := tmp_path / "source", rows(4), SCHEMA)
    convert.dataset(source, path := tmp_path / f"x{suffix}", **OLD)
    assert convert.dataset(source, path, shard_records=2, if_exists="resume").stats.resumed == 4
    check(path, 4)
