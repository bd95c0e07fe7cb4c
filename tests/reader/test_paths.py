"""How paths are resolved, and the error messages for wrong paths."""

import os
import re
import shutil
from pathlib import Path

import pytest

import recstream as rs
from support.datasets import EVERY_FORMAT, ids, made, rows
from support.running import write
from support.systems import POSIX_ONLY


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made("data/train", "tfrecord", shard_records=4)
    made("data/validation.tfrecord", "tfrecord", 3)
    made("other/test/part", "idx")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data/train", range(10)),
        ("data/train*", range(10)),
        ("data/train-*-of-*", range(10)),
        ("data/train-00001-of-00003", range(4, 8)),
        (["data/train-00002-of-00003", "data/train-00000-of-00003"], [8, 9, 0, 1, 2, 3]),
        ("data/*", [*range(10), *range(3)]),
        (("data/validation.tfrecord", "data/train"), [*range(3), *range(10)]),
        ("other/test", range(10)),
        ("other/test/part-id-idx1-ubyte", range(10)),
    ],
)
def test_forms_of_path(data, path, expected):
    assert ids(rs.open(path)) == list(expected)


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("data/trian", "data/train"),
        ("data/Train", "data/train"),
        ("dtaa/train", "data/train"),
        ("data/train.tfrecord", "data/train"),
        ("data/validation", "data/validation.tfrecord"),
        ("data/val-*-of-*", "data/validation.tfrecord"),
        ("data/train-00000-of-00128", "data/train"),
        ("data/train/", "data/train"),
        ("data/train/train-*", "data/train"),
        ("other/test-*", "other/test/part"),
        ("other", "other/test/part"),
        ("train", "data/train"),
    ],
)
def test_a_wrong_path_gets_the_right_one(data, path, meant):
    for function in (rs.open, rs.verify, rs.info):
        with pytest.raises(rs.NotFoundError, match=re.escape(f"did you mean {Path(meant)}?")):
            function(path)
    assert not rs.is_complete(path)


def test_a_folder_of_several_datasets(data):
    both = re.escape(f"data{os.sep}train, data{os.sep}validation.tfrecord")
    with pytest.raises(rs.UsageError, match=f"2 datasets.*{both}"):
        rs.open("data")
    assert rs.verify("data").records == 13


def test_unlike_datasets_do_not_join(data):
    write("data/odd", [{"x": 1}])
    for other, difference in [("data/odd", "schema"), ("other/test", "format")]:
        with pytest.raises(rs.UsageError, match=f"differ in {difference}"):
            rs.open(["data/train", other])


@EVERY_FORMAT
def test_a_dataset_moves_with_its_folder_whatever_its_name(tmp_path, kind):
    name = "tr[a]in é" if os.name == "nt" else "tr[a]in é*"
    made(tmp_path / "a" / name, kind, shard_records=4)
    shutil.move(tmp_path / "a", tmp_path / "b [1]")
    assert ids(rs.open(tmp_path / "b [1]" / name)) == list(range(10))
    (found,) = rs.info(tmp_path / "b [1]")
    assert ids(rs.open(found.pattern)) == list(range(10))


@POSIX_ONLY
def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "t.tfrecord")
    with pytest.raises(rs.UsageError, match="pipe"):
        rs.open(tmp_path / "t.tfrecord")
    with pytest.raises(rs.NotFoundError):
        rs.info(tmp_path)


@EVERY_FORMAT
def test_other_tools_shards_must_form_a_run(tmp_path, kind):
    files = made(tmp_path / "t", kind, shard_records=3)
    (tmp_path / "_t.manifest.json").unlink()
    report = rs.verify(tmp_path / "t")
    assert (report.ok, report.records, rs.is_complete(tmp_path / "t")) == (True, 10, False)
    assert "has no manifest" in str(report)
    assert ids(rs.open(tmp_path / "t")) == list(range(10))
    for file in files:
        if "00002-of" in file:
            os.remove(file)
    for path in (tmp_path / "t", tmp_path / "t-*"):
        with pytest.raises(rs.IncompleteError, match=r"t-00002-of-00004.*missing"):
            rs.open(path)
        assert "t-00002-of-00004" in rs.verify(path).problems[0].file


def test_stale_shards_of_another_run_are_named(tmp_path):
    for name in ("t-00000-of-00001", "t-00000-of-00002", "t-00001-of-00002"):
        with rs.TFRecordWriter(tmp_path / name) as writer:
            writer.write(b"x")
    with pytest.raises(rs.CorruptDataError, match="-of-1 and -of-2"):
        rs.open(tmp_path / "t-*")


def test_info_lists_every_dataset(data):
    with pytest.raises(KeyError), rs.RecordWriter("data/half", shard_records=2) as writer:
        writer.write_many(rows(5))
        raise KeyError
    shutil.copy("data/validation.tfrecord", "data/theirs.record")
    os.remove("data/train-00001-of-00003")
    with open("data/README.txt", "w") as file:
        file.write("no dataset")
    found = [(os.path.basename(i.path), i.state, i.records) for i in rs.info("data")]
    assert found == [
        ("half", "unfinished", 4),
        ("theirs.record", "unproven", 3),
        ("train", "damaged", 10),
        ("validation.tfrecord", "complete", 3),
    ]


def test_an_underscore_keeps_data_only_out_of_a_glob_that_matches_other_data(tmp_path):
    hidden = made(tmp_path / "_u", "tfrecord", shard_records=5)
    (tmp_path / "_SUCCESS").touch()
    assert rs.open(tmp_path / "*").files == hidden
    plain = made(tmp_path / "t", "tfrecord")
    assert rs.open(tmp_path / "*").files == plain
    (tmp_path / "__u.manifest.json").unlink()
    assert rs.open(tmp_path / "_*").files == hidden
