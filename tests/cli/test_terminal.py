"""What the commands show on a terminal of some width, and in a pipe."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

import recstream as rs
from recstream._cli.wrapping import wrapped
from support.folders import encoded
from support.running import write
from support.samples import photo

CLASSES = ["red blood cell", "白血球", *(f"class {number}" for number in range(78))]


@pytest.fixture
def data(cli):
    for name in ("red cell/slide 1.jpg", "白血球/slide 2.jpg", "白血球/not an image.jpg"):
        Path("my photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("my photos", name).write_bytes(b"hello" if "not" in name else encoded(photo()))
    schema = {
        "image/encoded": rs.Image(),
        "image/object": rs.Boxes(CLASSES, image="image/encoded"),
        "説明": "str",
    }
    record = [photo(), [(1, 1.1, 2.2, 33.3, 44.4)] * 9, "some words of a caption " * 9]
    for name in ("my data/sound", "my data/cut"):
        write(name, [dict(zip(schema, record, strict=True))], schema)
    os.truncate("my data/cut", 50)


@pytest.mark.parametrize("columns", [60, 80, 120])
@pytest.mark.parametrize(
    ("args", "status"),
    [
        ("info|my data/sound", 0),
        ("head|my data/sound", 0),
        ("verify|my data/cut|--no-progress", 1),
        ("head|my data/cut", 1),
        ("convert|images|my photos|{split}|--splits=a=.9,b=.1|--dry-run|--no-progress", 1),
        ("convert|images|my photos/a folder that is not there/at all|out", 2),
    ],
)
def test_a_terminal_gets_the_same_words_wrapped(cli, on_a_terminal, data, args, status, columns):
    def words(text):
        return sorted(re.sub(r"(?ms)^(Time|Size) .*?(?=^\S)", "", text + ".").split())

    piped = cli(*args.split("|"), status=status)
    shown = on_a_terminal(columns, *args.split("|"), status=status)
    assert words(shown) == words(piped.err + piped.out)
    for line in shown.splitlines():
        assert cell_len(line) <= columns or os.sep in line
    for path in re.findall(r"\S*my data\S*|\S*my photos.*?(?:\.jpg|at all)", piped.err + piped.out):
        assert path in shown


def test_a_pipe_gets_a_line_for_each_fact_even_in_colour(cli, data, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert len(cli("verify", "my data/cut", "--no-progress", status=1).out.splitlines()) == (
        len(rs.verify("my data/cut").problems) + 1
    )


def test_help_on_a_narrow_terminal_cuts_no_word(on_a_terminal):
    shown = on_a_terminal(60, "convert", "images", "-h").partition("$ recstream")[0]
    assert "train=0.9,val=0.1" in shown and "…" not in shown
    assert max(map(len, shown.splitlines())) <= 60


def test_code_and_examples_stay_whole(on_a_terminal, data):
    shown = on_a_terminal(40, "convert", "images", "my photos", "a.tar", "--on-error", "skip")
    compile(shown.partition("# Load it with webdataset")[2], "pasted", "exec")
    assert f"\nGlob       {Path('a.tar').absolute()}\n" in shown
    assert "recstream head data/train.h5 -n 10 --json" in on_a_terminal(40, "head", "-h")


@pytest.mark.parametrize(
    "kept",
    [
        "`recstream merge a`",
        "--if-exists resume",
        "1,234.5 kB",
        "(480, 640, 3)",
        "/a/my own photos/cat 1.jpg",
        r"C:\my photos\cat 1.jpg",
        "'red cells'",
        "/データ/写真/とても長い名前のフォルダ/猫",
    ],
)
def test_no_line_ends_inside(kept):
    for width in range(12, 60):
        assert any(kept in line for line in wrapped(f"so look at {kept}, and go on", 4, width))


def test_values_hang_at_their_column_and_other_text_below_its_start():
    assert wrapped("  key  " + "word " * 6 + "end", 0, 32) == [
        "  key  word word word word word",
        "       word end",
    ]
    assert wrapped("one two three", 4, 12) == ["one two", "      three"]


def test_wide_characters_take_two_cells():
    lines = wrapped("猫" * 25, 0, 20)
    assert list(map(cell_len, lines)) == [20, 20, 14] and "".join(lines).count("猫") == 25


def test_columns_line_up_after_wide_names(cli):
    write("t", [{"猫猫": 1, "abc": 2}])
    assert cli("head", "t").out.splitlines()[1:] == ["  abc   2", "  猫猫  1"]


def test_long_values_are_cut_between_items(cli, data):
    shown = cli("info", "my data/sound").out
    assert "(['red blood cell', '白血球', ...], image='image/encoded') (80 classes)" in shown
    record = {"x": np.arange(1, 20, dtype="float32") / 3, "digest": b"0123456789abcdef" * 4}
    write("t", [record], metadata={"sha256": "0123456789abcdef" * 4})
    assert '{"sha256": "01234567..."}' in cli("info", "t").out
    shown = cli("head", "t").out
    assert "[0.3333, 0.6667, 1, 1.333, ...]" in shown and max(map(len, shown.splitlines())) < 60
