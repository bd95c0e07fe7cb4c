"""Tables whose user says which column is which."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.coco import photos
from support.errors import raises

pytestmark = pytest.mark.usefixtures("quick_syncs")

BOX = (10, 5, 30, 15)  # in images that are 40 wide and 20 high
XYWH = {"box_layout": "xywh"}


@pytest.fixture
def run(src, out):
    photos(src, ["a.jpg", "b.jpg"])

    def run(table, **options):
        file = src.parent / "table"
        file.write_text(table) if isinstance(table, str) else pq.write_table(table, file)
        options = {"images": src, "shuffle": False, "if_exists": "overwrite", **options}
        return convert.table(file, out, **options)

    return run


def boxes(report):
    found = []
    for example in oracle.examples(report.files):
        scales = {"xmin": 40, "ymin": 20, "xmax": 40, "ymax": 20}
        sides = ([v * by for v in example[f"image/object/bbox/{s}"]] for s, by in scales.items())
        found.append(list(zip(example["image/object/class/text"], *sides, strict=True)))
    return found


def test_any_two_columns_can_be_a_file_and_its_class(run):
    text = "id,breed\na,pug\nb,akita\n"
    with raises(rs.SourceError, "no column 'filename'", cure='column="file=NAME"'):
        run(text)
    assert 'column="class=NAME"' in run(text, column="file=id").notes[0]
    for column in ("file=id,class=breed", {"file": "ID", "class": "breed"}):
        examples = oracle.examples(run(text, column=column).files)
        assert [each["image/class/text"] for each in examples] == [[b"pug"], [b"akita"]]


def test_a_stated_class_leaves_other_columns_out(run):
    report = run("file,label,breed\na.jpg,dog,pug\n", column={"class": "breed"})
    assert [each.name for each in report.classes] == ["pug"]
    assert report.notes == ["columns that are not written: label"]


def test_the_class_of_boxes_may_have_any_name(run):
    text = "filename,cell_type,xmin,xmax,ymin,ymax\na.jpg,RBC,10,30,5,15\n"
    with raises(rs.SourceError, "no column 'class'", cure='column="class=NAME"'):
        run(text)
    assert boxes(run(text, column="class=cell_type")) == [[(b"RBC", *BOX)]]
    column = "class=cell_type,box=xmin,xmax,ymin,ymax"  # the names override the order
    assert boxes(run(text, column=column)) == [[(b"RBC", *BOX)]]


def test_boxes_may_have_no_class(run):
    text = "image,xmin,ymin,xmax,ymax\na.jpg,10,5,30,15\nb.jpg,,,,\n"
    with raises(rs.SourceError, cure='column="class="'):
        run(text)
    for column in ("class=", {"class": None}, "box=xmin,ymin,xmax,ymax"):
        report = run(text, column=column)
        assert boxes(report) == [[(b"object", *BOX)], []] and "'object'" in report.notes[0]
    assert boxes(run(text, column="class=", labels=["car"]))[0] == [(b"car", *BOX)]
    with raises(rs.UsageError, "has 2 classes", cure='column="class=NAME"'):
        run(text, column="class=", labels=["car", "bus"])


@pytest.mark.parametrize(
    ("names", "cells", "options"),
    [
        ("x,y,width,height", "10,5,20,10", XYWH),
        ("x,y,width,height", "10,5,20,10", {**XYWH, "column": "box=x,y,width,height"}),
        ("xmin,ymin,w,h,width,height", "20,10,40,20,80,40", XYWH),
        ("x_center,y_center,w,h", "20,10,20,10", {"box_layout": "cxcywh"}),
        ("t,l,b,r", "5,10,15,30", {"box_layout": "yxyx", "column": {"box": list("tlbr")}}),
        ("bbox", '"[10.0, 5, 20, 10]"', XYWH),
        ("bbox,width,height", '"[20, 10, 40, 20]",80,40', XYWH),
        ("where", "[10.  5. 20. 10.]", {**XYWH, "column": "box=where"}),
        ('"x,y"', '"(10,5,30,15)"', {"box_layout": "xyxy", "column": "box=x,y"}),
    ],
)
def test_a_box_may_be_stated_in_any_layout(run, names, cells, options):
    text = f"file,label,{names}\na.jpg,cat,{cells}\nb.jpg,{',' * len(names.split(','))}\n"
    assert boxes(run(text, **options)) == [[(b"cat", *BOX)], []]
    try:
        said = run(text).notes[0]
    except rs.SourceError as error:
        said = str(error)
    assert 'column="box=NAME" and box_layout=' in said


def test_a_box_may_be_a_list(run):
    rows = [{"file": "a.jpg", "label": "cat", "bbox": [10, 5, 20, 10]}, {"file": "b.jpg"}]
    for table in (json.dumps(rows), pa.Table.from_pylist(rows)):
        assert boxes(run(table, **XYWH)) == [[(b"cat", *BOX)], []]


@pytest.mark.parametrize("cell", ["[1, 2, 3]", "[[1, 2, 3, 4], [1, 2, 3, 4]]", "1,5 2,5 3 4"])
def test_a_cell_that_is_not_one_box_is_a_bad_input(run, cell):
    text = f'file,label,bbox\nb.jpg,cat,1 1 2 2\na.jpg,cat,"{cell}"\n'
    with pytest.raises(rs.RecordError, match=r"line 3: .* is not one box"):
        run(text, **XYWH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "class=bred"}, "no column 'bred'.*did you mean 'breed'"),
        ({"column": "label=breed"}, "one of the roles file, class, box"),
        ({"column": "breed"}, "one of the roles"),
        ({"column": {"class": 3}}, "one of the roles"),
        ({"column": "class=x,class=y"}, "role class twice"),
        ({"column": "box=x,y"}, "one column, or four, not 2"),
        ({"column": "box=x,y,w,h"}, "do not tell.*box_layout"),
        ({"box_layout": "xyhw"}, "choose from"),
        ({"column": "file=id", "images": None}, "images=DIR"),
        ({"pixels": (28,)}, "a height and a width"),
        ({"pixels": (2, 2)}, "drop images=DIR"),
    ],
)
def test_a_mistaken_statement_is_refused(run, options, message):
    with pytest.raises(rs.UsageError, match=message):
        run("id,breed,x,y,w,h\na.jpg,pug,1,2,3,4\n", **options)


def pixel_table(images, labels, first="label"):
    names = ",".join(f"pixel{number}" for number in range(images[0].size))
    rows = (",".join(map(str, [n, *each.flat])) for n, each in zip(labels, images, strict=True))
    return "\n".join([f"{first},{names}", *rows])


DIGITS = np.random.default_rng(0).integers(0, 256, (3, 28, 28), np.uint8)


@pytest.mark.filterwarnings("ignore:.*MNISTIter")
def test_columns_of_pixels_become_mnists_files(run, out):
    text, options = pixel_table(DIGITS, [7, 0, 7]), {"images": None, "format": "idx"}
    with raises(rs.UsageError, cure="pixels=28x28"):
        run(text, **options)
    assert "pixels=28x28" in run(text, images=None, dry_run=True).notes[-1]
    report = run(text, pixels=(28, 28), **options)
    header = bytes([0, 0, 8, 3, 0, 0, 0, 3, 0, 0, 0, 28, 0, 0, 0, 28])
    assert (out.parent / "train-images-idx3-ubyte").read_bytes() == header + DIGITS.tobytes()
    assert (out.parent / "train-labels-idx1-ubyte").read_bytes()[8:] == bytes([7, 0, 7])
    assert [(each.id, each.count) for each in report.classes] == [(0, 1), (7, 2)]
    with raises(rs.SourceError, r"needs 756 columns.* has 784"):
        run(text, pixels=(27, 28), **options)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 3)])
def test_pixels_go_to_any_format_beside_other_columns(run, out, shape):
    images = DIGITS.ravel()[: 3 * np.prod(shape)].reshape(3, *shape)
    text, options = pixel_table(images, "bab", "kind"), {"images": None, "pixels": (2, 3)}
    run(text, format="hdf5", **options)
    assert [each["kind"] for each in rs.open(out)] == list("bab")
    np.testing.assert_equal([each["images"] for each in rs.open(out)], images)
    examples = oracle.examples(run(text, column="class=kind", **options).files)
    assert [each["image/class/label"] for each in examples] == [[1], [0], [1]]
    assert examples[0]["image/encoded"][0].startswith(b"\x89PNG")


@pytest.mark.parametrize("cell", ["256", "-1", "0.5", "", "x", "nan"])
def test_a_cell_that_is_no_pixel_is_a_bad_input(run, out, cell):
    text = f"label,p1,p2\n1,0,255.0\n2,3,{cell}\n,1,1\n3\n"
    report = run(text, images=None, pixels=(1, 2), format="hdf5", on_error="skip")
    assert [each["images"].tolist() for each in rs.open(out)] == [[[0, 255]]]
    assert "line 3" in report.rejects[0] and "column 'p2' is not a pixel value" in report.rejects[0]
    assert "line 4: column 'label'" in report.rejects[1] and "has 1 cell" in report.rejects[2]
