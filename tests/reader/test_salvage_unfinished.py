"""Salvage of runs that have stopped. tests/contract/test_checkpoints.py has each format."""

import contextlib
import shutil

import numpy as np
import pytest

import recstream as rs
from support.errors import OVERWRITE, raises
from support.faults import LOOKS
from support.jobs import stopped
from support.running import contents, numbered, write
from support.samples import photo

SCHEMA = {"id": "int64"}


def ids(path):
    return [record["id"] for record in rs.open(path)]


def stop(path, records, **options):
    stopped(
        path, lambda writer: writer.write_many(records), SCHEMA, checkpoint_seconds=9, **options
    )


@pytest.mark.parametrize("name", ["t.h5", "t"])
@pytest.mark.parametrize("in_place", [False, True])
def test_an_addition_that_stopped_at_any_step_of_its_publishing(
    tmp_path, faults, sample, name, in_place
):
    def run(folder):
        write(folder / name, numbered(2, 10), if_exists="append")

    write(tmp_path / "start" / name, numbered(2), shard_records=2 if name == "t" else None)
    folder = shutil.copytree(tmp_path / "start", tmp_path / "counted")
    faults.log.clear()
    run(folder)
    calls = list(faults.log)
    first = max(n for n, call in enumerate(calls) if call == ("fsync", "journal")) + 1
    last = max(n for n, call in enumerate(calls) if call[0] == "replace")
    for number in sample([n for n in range(first, last + 1) if calls[n][0] not in LOOKS], 4):
        folder = shutil.copytree(tmp_path / "start", tmp_path / str(number))
        faults.fail_at(number, once=False)
        with contextlib.suppress(OSError):
            run(folder)
        faults.heal()
        out = folder / name if in_place else folder / "saved" / name
        assert rs.salvage(folder / name, out).records == 4 and ids(out) == [0, 1, 10, 11]


@pytest.mark.parametrize("adds", [False, True])
def test_parts(tmp_path, adds):
    options = {"if_exists": "append", "shard_records": 2}
    if adds:
        write(tmp_path / "t", numbered(1, 99), **options)
    with rs.RecordWriter(tmp_path / "t", SCHEMA, part=(0, 3), **options) as writer:
        writer.write_many(numbered(3))
        writer.attach("a.txt", "a")
    stop(tmp_path / "t", numbered(3, 20), part=(2, 3), **options)
    before = contents(tmp_path)
    assert rs.salvage(tmp_path / "t", tmp_path / "saved/t").ok
    assert ids(tmp_path / "saved/t") == [99] * adds + [0, 1, 2, 20, 21, 22]
    assert (tmp_path / "saved/a.txt").exists() and before.items() < contents(tmp_path).items()
    with raises(rs.UsageError, "is in parts"):
        rs.salvage(tmp_path / "t", tmp_path / "t")


def test_beside_an_unfinished_overwrite(tmp_path):
    write(path := tmp_path / "t", numbered(1))
    stop(path, numbered(2, 10), if_exists="overwrite")
    assert "_t.partial" in str(rs.salvage(path, tmp_path / "old"))
    rs.salvage(tmp_path / "_t.partial", tmp_path / "new")
    assert (ids(tmp_path / "old"), ids(tmp_path / "new")) == ([0], [10, 11])
    with raises(rs.UsageError, cure=OVERWRITE):
        rs.salvage(path, path)
    rs.salvage(path, path, if_exists="overwrite")
    assert ids(path) == [10, 11]


def test_a_lost_shard_costs_only_itself(tmp_path):
    stop(path := tmp_path / "t", numbered(5), shard_records=2)
    (tmp_path / "_t.partial/00000.data").unlink()
    with raises(rs.IncompleteError, "give another path"):
        rs.salvage(path, path)
    assert not rs.salvage(path, tmp_path / "saved").ok and ids(tmp_path / "saved") == [2, 3, 4]


def test_what_a_resume_would_refuse(tmp_path):
    def feed(writer):
        with pytest.raises(rs.RecordError):
            writer.write({"id": "bad"})
        writer.write({"id": 1})
        writer.flush()
        writer.attach("late.txt", "after the last record")

    stopped(tmp_path / "t", feed, SCHEMA, checkpoint_seconds=0, total=9, shards=3)
    assert rs.salvage(tmp_path / "t", tmp_path / "t").records == 1
    assert (tmp_path / "late.txt").exists()


def test_a_damaged_hdf5_dataset_keeps_its_images_boxes_and_attachments(tmp_path):
    schema = {"image": rs.Image("jpeg", max_side=20), "boxes": rs.Boxes(["a"], image="image")}
    with rs.RecordWriter(tmp_path / "t.h5", schema, shard_records=1) as writer:
        writer.attach("notes.txt", "kept")
        writer.write_many(
            {"image": photo(n, 30, 40), "boxes": [("a", (1, 2, 9, 9))]} for n in range(2)
        )
    first = rs.open(tmp_path / "t.h5")[0]
    with open(writer.files[1], "r+b") as file:
        file.truncate(1000)
    report = rs.salvage(tmp_path / "t.h5", tmp_path / "saved/t.h5")
    assert report.records == 1 and {problem.file for problem in report.problems} == {
        writer.files[1]
    }
    np.testing.assert_equal(rs.open(tmp_path / "saved/t.h5")[0], first)
    assert (tmp_path / "saved/notes.txt").read_text() == "kept"
