"""`recstream salvage`."""

import glob
import os
from pathlib import Path

import pytest

import recstream as rs
from support.jobs import stopped
from support.running import contents, numbered, write


@pytest.fixture
def shards(cli):
    """Three shards, of which the second is truncated inside record 7."""
    files = write("old/train", numbered(12), shard_records=4).files
    os.truncate(files[1], os.path.getsize(files[1]) - 1)
    return files


def test_it_reports_the_loss_and_writes_a_sound_dataset(cli, shards):
    text = cli("salvage", *shards, "new/train", "--shard-records", "6", "--compression", "gzip").out
    for expected in (f"{shards[1]}, record 3", "1 of the 12", "11 records in 2 files"):
        assert expected in text
    saved = rs.open(glob.glob(text.split()[-1])[0])
    assert saved.compression == "gzip"
    assert list(rs.open("new/train")) == numbered(7) + numbered(4, start=8)
    cli("verify", "new/train")


def test_json_and_existing_output(cli, shards):
    cli("salvage", "old", "new")
    assert "--if-exists overwrite" in cli("salvage", "old", "new", status=1).err
    report = cli("salvage", "old", "new", "--if-exists", "overwrite", "--json").json
    assert (report["ok"], report["records"]) == (True, 11)
    assert glob.glob(report["pattern"]) == report["files"]
    assert [(each["file"], each["record"]) for each in report["problems"]] == [(shards[1], 3)]


def test_a_forgotten_out_does_not_replace_the_last_shard(cli, shards):
    before = contents("old")
    assert "another path" in cli("salvage", *shards, "--if-exists", "overwrite", status=2).err
    assert contents("old") == before


def test_another_tools_cut_idx(cli):
    Path("a-labels-idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\x05abc")
    assert "3 records in 1 file" in cli("salvage", "a", "new").out
    assert [record["labels"] for record in rs.open("new")] == list(b"abc")


def test_nothing_sound_exits_1(cli):
    os.truncate(write("a", numbered(1)).files[0], 14)
    assert cli("salvage", "a", "new", "--json", status=1).json["ok"] is False
    assert not glob.glob("*new*")


def test_an_unfinished_run_is_copied_or_published_where_it_lies(cli):
    stopped("a.h5", lambda writer: writer.write_many(numbered(3)), checkpoint_seconds=30)
    assert "a checkpoint at 3 records" in cli("info", "a.h5").out
    assert "3 records in 1 file" in cli("salvage", "a.h5", "new.h5").out
    assert (
        "applies only to a copy"
        in cli("salvage", "a.h5", "a.h5", "--shard-records", "1", status=2).err
    )
    assert "had saved 3 inputs" in cli("salvage", "a.h5", "a.h5").out
    assert Path("a.h5").read_bytes() == Path("new.h5").read_bytes()
