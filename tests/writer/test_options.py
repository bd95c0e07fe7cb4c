import os

import pytest

import recstream as rs
from recstream._writer.sizes import parse_size
from support import oracle
from support.errors import raises
from support.running import names, numbered, write
from support.systems import POSIX_ONLY


@pytest.mark.parametrize(
    ("name", "options", "named", "words"),
    [
        ("t", {"format": "tfrecords"}, "format", "did you mean 'tfrecord'"),
        ("t", {"compression": "lz4"}, "compression", "choose from"),
        ("t.tfrecord.gz", {"compression": "zlib"}, 'compression="zlib"', None),
        ("t.tfrecord.gz", {"index": True}, "index=True", None),
        ("t", {"shards": 4}, "shards", "needs total"),
        ("t", {"shards": 4, "total": 9, "shard_size": 5}, "shards", "drop shard_size"),
        ("t", {"shard_size": "12 apples"}, "shard_size", '"256MB"'),
        ("t", {"shard_records": 0}, "shard_records", "1 or more"),
        ("t", {"memory": 256}, "memory", '"8MB"'),
        ("t", {"workers": 1.5}, "workers", "integer"),
        ("t", {"if_exists": "add"}, "if_exists", "choose from"),
        ("t", {"append_id": "a"}, 'if_exists="append"', "names an append"),
        ("t", {"if_exists": "append", "append_id": ""}, "append_id", "must be text"),
        ("t", {"checkpoint_seconds": -1}, "checkpoint_seconds", "0 or more"),
        ("t", {"checkpoint_seconds": float("nan")}, "checkpoint_seconds", "0 or more"),
        ("t", {"shuffle": True, "seed": 0.5}, "seed", "an integer"),
        ("t", {"max_errors": 3}, ["max_errors", 'on_error="skip"'], None),
        ("t", {"metadata": {"x": {1}}}, [], "JSON"),
        ("t", {"metadata": {"x": float("nan")}}, [], "JSON"),
        ("t" * 250, {}, [], "shorten"),
        ("new/", {}, [], "try .*new/train"),
        ("", {}, [], "is a folder"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_made(tmp_path, name, options, named, words):
    with raises(rs.UsageError, words, cure=named) as caught:
        rs.RecordWriter(os.path.join(tmp_path, name), **options)
    assert isinstance(caught.value, ValueError)
    assert names(tmp_path) == []


@POSIX_ONLY
def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(rs.UsageError, match="device or a pipe"):
        rs.TFRecordWriter(tmp_path / "pipe")


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(NotADirectoryError):
        rs.RecordWriter(tmp_path / "data" / "t")


@pytest.mark.parametrize(
    ("size", "count"),
    [("256MB", 256 * 10**6), ("1.5 GiB", 3 * 2**29), ("8mb", 8 * 10**6), ("12", 12), (1e9, 10**9)],
)
def test_sizes(size, count):
    assert parse_size("size", size) == count


@pytest.mark.parametrize("compression", ["GZIP", "Zlib"])
def test_compression_in_any_letter_case(tmp_path, compression):
    write(tmp_path / "t", [b"a"], compression=compression)
    assert oracle.payloads(tmp_path / "t", compression.lower()) == [b"a"]


def test_a_relative_path_survives_chdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with rs.RecordWriter("a/b/t") as writer:
        os.chdir("a")
        writer.write(b"x")
    assert writer.files == [str(tmp_path.resolve() / "a/b/t")]


@POSIX_ONLY
def test_progress_is_plain_lines_without_a_terminal(tmp_path, capsys):
    write(tmp_path / "t\x1b", numbered(3), total=3, progress=True)
    output = capsys.readouterr()
    assert output.out == "" and output.err.startswith(r"t\x1b: 3 of 3, ")


def test_progress_is_a_bar_on_a_terminal(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    write(tmp_path / "[red]t", numbered(3), total=3, progress=True)
    shown = capsys.readouterr().err
    assert ("----" if os.name == "nt" else "━") in shown and "[red]t" in shown and "3 of 3" in shown


def test_any_large_budget_and_number_of_workers(tmp_path):
    with rs.RecordWriter(tmp_path / "t", workers=10**30, memory=10**40) as writer:
        writer.write_many(range(50), bytes)
    assert writer.stats.records == 50
