"""`recstream convert table`."""

from pathlib import Path

import pytest

from support.coco import photos

BOXES = "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,41,9\n"


@pytest.fixture
def run(cli):
    photos(Path("photos"), ["a.jpg"])

    def run(text, *args, status=0):
        Path("a.csv").write_text(text)
        return cli("convert", "table", "a.csv", "out/train", *args, status=status)

    return run


def test_boxes_are_summed_up(run):
    summary = run(BOXES, "--images", "photos").out
    assert "1  cat: 1 box" in summary and "boxes clipped" in summary
    assert Path("out/label_map.pbtxt").exists()


def test_the_types_of_columns_are_shown(run):
    assert run("id,zip,price\n1,007,\n2,010,1.5", "--json").json["notes"] == [
        "1 column of int64: id",
        "1 column of str: zip",
        "1 column of float32, absent where empty: price",
    ]


def test_a_bad_row_names_its_line_and_can_be_skipped(run):
    error = run("a,b\n1,2\n3\n", status=1).err
    assert "a.csv: line 3" in error and "--on-error skip" in error
    assert run("a,b\n1,2\n3\n", "--on-error", "skip", "--json").json["stats"]["rejected"] == 1


@pytest.mark.parametrize(
    ("text", "args", "message"),
    [
        (BOXES, "", "--images DIR"),
        ("a\n1", "--max-side 5", "--max-side is for"),
        ("a\nx", "--format idx", "--format hdf5"),
    ],
)
def test_bad_usage_exits_2(run, text, args, message):
    assert message in run(text, *args.split(), status=2).err


def test_json_has_flags_for_advice(cli):
    photos(Path("i"), ["a.jpg"])
    Path("t.csv").write_text("file,label\na.jpg,0.5\n")
    (note,) = cli("convert", "table", "t.csv", "out", "--images", "i", "--json").json["notes"]
    assert "--labels FILE" in note


def test_a_schema_error_has_no_advice_for_python(cli):
    Path("t.csv").write_text(",".join("abcdefghijklmnopq") + "\n" + ",".join("1" * 17))
    error = cli("convert", "table", "t.csv", "out", "--format", "idx", status=2).err
    assert "--format" in error and "rs." not in error
