"""`--fields` and `--group`, and files that no command reads."""

import bz2
from pathlib import Path

from support.running import write


def test_fields(cli):
    write("t", [{"a": 1, "b": 2, "c": 3}])
    for flags in (["--fields", "c, a"], ["--fields", "c", "--fields", "a"]):
        assert cli("head", "t", *flags, "--json").json["records"] == [{"c": 3, "a": 1}]
        assert list(cli("info", "t", *flags, "--json").json["datasets"][0]["schema"]) == ["c", "a"]
    for command in (["head"], ["info"], ["convert", "dataset", "out"]):
        arguments = [*command[:2], "t", *command[2:]]
        assert "--fields: " in cli(*arguments, "--fields", "aa", status=2).err
        assert "drop --group" in cli(*arguments, "--group", "train", status=2).err


def test_no_command_calls_an_unsupported_file_damaged(cli):
    Path("t.tfrecord").write_bytes(bz2.compress(b"anything"))
    for command, status in [("info", 0), ("verify", 1), ("head", 2), ("salvage", 2)]:
        said = "".join(cli(command, "t.tfrecord", *["out"] * (command == "salvage"), status=status))
        assert "bzip2" in said and "damaged" not in said and "Not sound" not in said
