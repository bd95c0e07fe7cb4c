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


def test_the_layout_is_stated_by_flags_that_a_refusal_names(run):
    text, images = "id,kind,x,y,w,h\na,cat,1,2,9,9\n", ["--images", "photos"]
    assert "--column file=NAME" in run(text, *images, status=1).err
    columns = ["--column", "box=x,y,w,h", "--column", "file=id", "--column", "class=kind"]
    assert "--box-layout" in run(text, *images, *columns, status=2).err
    assert "cat: 1 box" in run(text, *images, *columns, "--box-layout", "xywh").out


def test_pixels_have_a_flag(run):
    run("label,p0,p1\n3,0,255\n", "--format", "idx", "--pixels", "1x2")
    assert Path("out/train-images-idx3-ubyte").read_bytes()[-2:] == b"\0\xff"


def test_several_files_may_be_given(cli):
    for name in "ab":
        Path(f"{name}.csv").write_text("n\n1\n")
    assert cli("convert", "table", "a.csv", "b.csv", "out", "--json").json["stats"]["records"] == 2
    assert "c.csv" in cli("convert", "table", "a.csv", "c.csv", "new", status=2).err
