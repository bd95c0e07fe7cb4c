import os

import pytest

import recstream as rs
from support.errors import OVERWRITE, raises
from support.running import contents, manifest, names, numbered


def made(path, attachments, **options):
    with rs.RecordWriter(path, **options) as writer:
        writer.write_many(numbered(2))
        for name, data in attachments.items():
            writer.attach(name, data)


def test_it_is_published_listed_and_checked(tmp_path):
    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.attach("map.txt", "é")
        writer.write(b"")
        assert names(tmp_path) == ["_t.partial"]
    assert (tmp_path / "map.txt").read_bytes() == "é".encode()
    assert manifest(tmp_path / "t")["files"][1]["role"] == "attachment"
    assert writer.files == rs.open(tmp_path).files == [str(tmp_path / "t")]
    (tmp_path / "map.txt").write_text("ab")
    assert [problem.file for problem in rs.verify(tmp_path).problems] == [str(tmp_path / "map.txt")]
    with pytest.raises(rs.UsageError, match="closed"):
        writer.attach("late", b"")


def test_two_splits_share_one_that_is_the_same(tmp_path):
    made(tmp_path / "train", {"map": b"1", "own": b"2"})
    made(tmp_path / "val", {"map": b"1"})
    with pytest.raises(rs.ExistsError, match="belongs to train"):
        made(tmp_path / "val", {"map": b"other"}, if_exists="overwrite")
    made(tmp_path / "train", {}, if_exists="overwrite")
    assert "map" in names(tmp_path) and "own" not in names(tmp_path)
    assert rs.verify(tmp_path).ok
    made(tmp_path / "val", {"map": b"other"}, if_exists="overwrite")
    assert (tmp_path / "map").read_bytes() == b"other"


def test_someones_file_is_not_replaced_unasked(tmp_path):
    (tmp_path / "map").write_text("mine")
    with rs.RecordWriter(tmp_path / "t") as writer:
        with raises(rs.ExistsError, cure=OVERWRITE):
            writer.attach("map", b"ours")
        writer.write(b"")
    with pytest.raises(rs.ExistsError), rs.RecordWriter(tmp_path / "u") as writer:
        writer.attach("later", b"ours")
        writer.write(b"")
        (tmp_path / "later").write_text("mine")
    assert (tmp_path / "map").read_text() == (tmp_path / "later").read_text() == "mine"


def test_resume(tmp_path, faults):
    made(tmp_path / "clean" / "t", {"map": b"1"})
    faults.fail("replace", "map")
    with pytest.raises(OSError):
        made(tmp_path / "out" / "t", {"map": b"1"})
    faults.heal()
    made(tmp_path / "out" / "t", {"map": b"1"}, if_exists="resume")
    with pytest.raises(rs.ExistsError, match="a different new"):
        made(tmp_path / "out" / "t", {"new": b"1"}, if_exists="resume")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


@pytest.mark.parametrize(
    "name", ["../x", "a/b", "", "..", "a\n", "t", "t-00000-of-00001", "_u.manifest.json", "x" * 256]
)
def test_names_that_are_refused(tmp_path, name):
    with pytest.raises(rs.UsageError, match="name"):
        made(tmp_path / "t", {name: b""})
    assert os.listdir(tmp_path) == []


def test_it_must_be_small(tmp_path):
    with pytest.raises(rs.UsageError, match="16 MiB in total"):
        made(tmp_path / "t", {"a": bytes(10_000_000), "b": bytes(10_000_000)})


def test_a_file_that_was_there_before_is_never_removed(tmp_path):
    (tmp_path / "map").write_text("mine")
    for name in ("train", "val"):
        made(tmp_path / name, {"map": "mine"})
    for name in ("train", "val"):
        made(tmp_path / name, {}, if_exists="overwrite")
    assert (tmp_path / "map").read_text() == "mine"
