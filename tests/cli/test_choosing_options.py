"""`--fields` and `--group`, and files that no command reads."""

import bz2
from pathlib import Path

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream._platform import shell_quoted
from support.hdf5 import plain_file
from support.running import write


@pytest.fixture
def grouped(cli):
    with h5py.File("all.h5", "w") as file:
        for name, count in [("train", 3), ("val", 3), ("test", 2)]:
            file[f"{name}/x"] = np.full((count, 4, 4), len(name), np.uint8)
            file[f"{name}/y"] = np.arange(count)
            file[f"{name}/z"] = np.arange(count) / 2
    return "all.h5"


def test_fields(cli):
    write("t", [{"a": 1, "b": 2, "c": 3}])
    for flags in (["--fields", "c, a"], ["--fields", "c", "--fields", "a"]):
        assert cli("head", "t", *flags, "--json").json["records"] == [{"c": 3, "a": 1}]
        assert list(cli("info", "t", *flags, "--json").json["datasets"][0]["schema"]) == ["c", "a"]
    for command in (["head"], ["info"], ["convert", "dataset", "out"]):
        arguments = [*command[:2], "t", *command[2:]]
        assert "--fields: " in cli(*arguments, "--fields", "aa", status=2).err
        assert "drop --group" in cli(*arguments, "--group", "train", status=2).err


def test_group(cli, grouped):
    chosen = [grouped, "--group", "test", "--fields", "y,x"]
    assert [list(each) for each in cli("head", *chosen, "--json").json["records"]] == [
        ["y", "x"]
    ] * 2
    assert cli("info", *chosen, "--json").json["datasets"][0]["records"] == 2
    assert 'group="test", fields=["y", "x"]' in cli("info", *chosen, "--snippet", "torch").out
    assert cli("preview", *chosen, "sheet.png", "--json").json["records"] == 2
    cli("convert", "dataset", *chosen, "out")
    assert [(list(each), each["y"]) for each in rs.open("out")] == [(["y", "x"], n) for n in (0, 1)]
    assert "train" in cli("info", grouped, "--group", "trian", status=2).err


def test_notes_name_the_flag_to_pass(cli, grouped):
    for command in ("info", "verify"):
        assert "--group train" in cli(command, grouped).out
    assert {type(note) for note in rs.info(grouped)[0].notes} == {str}


def test_each_group_is_another_input(cli, grouped):
    convert = ["convert", "dataset", grouped, "out", "--shard-records", 2]
    cli(*convert, "--group", "train")
    cli(*convert, "--group", "val", "--if-exists", "resume", status=1)
    for _ in range(2):
        cli(*convert, "--group", "val", "--if-exists", "append")
    assert [record["x"][0, 0] for record in rs.open("out")] == [5, 5, 5, 3, 3, 3]


def test_no_command_calls_an_unsupported_file_damaged(cli):
    Path("t.tfrecord").write_bytes(bz2.compress(b"anything"))
    for command, status in [("info", 0), ("verify", 1), ("head", 2), ("salvage", 2)]:
        said = "".join(cli(command, "t.tfrecord", *["out"] * (command == "salvage"), status=status))
        assert "bzip2" in said and "damaged" not in said and "Invalid" not in said


def test_a_refusal_names_the_flags_for_an_hdf5_file(cli):
    plain_file("t.h5", {"a b/x": range(40), "a b/y": range(40), "c/x": range(30)})
    ways = f"--group {shell_quoted('a b')} or --fields {shell_quoted('a b/x,a b/y')}"
    for said in (
        cli("head", "t.h5", status=2).err,
        cli("info", "t.h5").out,
        cli("verify", "t.h5").out,
    ):
        assert ways in " ".join(said.split())
    assert cli("head", "t.h5", "--group", "c", "-n", 1, "--json").json["records"] == [{"x": 0}]
