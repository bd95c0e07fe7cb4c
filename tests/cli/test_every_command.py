"""What the commands share: exit codes, escaping, and output that nobody reads."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import recstream as rs
from support.running import numbered, write

READERS = ["info", "head", "verify"]


@pytest.mark.parametrize("command", [*READERS, "salvage"])
def test_a_mistyped_path_gets_the_nearest_one(cli, command):
    write("data/train", numbered(2))
    done = cli(command, "data/trian", *["out"] * (command == "salvage"), "--json", status=1)
    assert f"data{os.sep}train" in done.err
    assert done.json == {"ok": False, "error": done.err.removeprefix("Error: ").strip()}


@pytest.mark.parametrize(
    "args",
    [
        "verify",
        "head a -n -1",
        "head .",
        "info a --snippet jax",
        "info . --snippet tf",
        "salvage a",
        "salvage a out --format idx",
        "salvage a out --shard-size much",
        f"verify {os.devnull}",
        "bench --seconds 0",
    ],
)
def test_bad_usage_exits_2(cli, args):
    write("a", numbered(2))
    write("b", numbered(2))
    done = cli(*args.split(), status=2)
    assert done.err and not done.out


def test_a_message_about_an_index_names_no_option(cli):
    write("train", numbered(2), index=True)
    next(Path("_train.index").iterdir()).unlink()
    assert "this index is missing" in cli("head", "train", status=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize(
    "args", [*READERS, "salvage out", "info --snippet tf", "info --snippet torch", "head --json"]
)
def test_text_from_files_is_shown_and_never_obeyed(cli, args):
    odd = "[red]\x1b[2J\x9b\u202e\n"
    schema = {odd: "str", "label": rs.Label([odd])}
    path = f"{odd}\udcff/train"
    write(path, [{odd: odd, "label": 0}], schema, metadata={odd: odd})
    command, *rest = args.split()
    done = cli(command, path, *rest)
    assert (done.out + done.err).replace("\n", "").isprintable()
    os.truncate(path, 3)
    done = cli(command, path, *rest, *["--if-exists=overwrite"] * (command == "salvage"), status=1)
    assert r"[red]\x1b[2J" in done.out + done.err
    assert (done.out + done.err).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (MemoryError(), "--workers"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "MALLOC_ARENA_MAX=1"),
        (RuntimeError("can't start new thread"), "--workers"),
        (ImportError("_imaging.so: failed to map segment from shared object"), "ulimit -v"),
        (OSError(errno.EMFILE, "Too many open files"), "ulimit -n"),
    ],
)
def test_a_limit_of_the_machine_comes_with_advice(cli, monkeypatch, error, advice):
    def fail(*_, **__):
        error.__notes__ = ["3 shards are kept"]
        raise error

    monkeypatch.setattr(rs, "verify", fail)
    said = cli("verify", "train", status=1).err
    assert advice in said and "3 shards are kept" in said


@pytest.mark.parametrize(("command", "status"), [("info", 0), ("verify", 1)])
def test_an_unfinished_dataset_names_the_flag_that_resumes(cli, command, status):
    with pytest.raises(KeyError), rs.RecordWriter("train", shard_records=1) as writer:
        writer.write_many(numbered(3))
        writer.flush()
        raise KeyError
    assert "--if-exists resume" in cli(command, "train", status=status).out


def test_a_saved_snippet_is_utf8_in_any_locale(tmp_path):
    write(tmp_path / "train", [{"café": 1}])
    command = [sys.executable, "-m", "recstream", "info", tmp_path / "train", "--snippet", "tf"]
    saved = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert '"café"' in saved.decode("utf-8")


def run_into(stdout, *args):
    command = [sys.executable, "-m", "recstream", *args]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("args", ["head", "verify --json"])
def test_a_closed_pipe_ends_it_quietly(tmp_path, args):
    write(tmp_path / "train", numbered(2))
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        done = run_into(pipe, *args.split(), tmp_path / "train")
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_no_room_for_the_result_is_a_plain_failure(tmp_path):
    write(tmp_path / "train", numbered(2))
    with open("/dev/full", "w") as full:
        done = run_into(full, "info", tmp_path / "train")
    assert done.returncode == 1
    assert done.stderr == "Error: cannot print the result: No space left on device\n"
