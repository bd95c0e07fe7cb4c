import io
import json

import h5py
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import recstream as rs
from support import oracle
from support.errors import raises
from support.folders import encoded
from support.images import exif_block
from support.running import write

PIXELS = np.zeros((50, 100, 3), np.uint8)
SIDES = ("xmin", "ymin", "xmax", "ymax")


def stored(tmp_path, boxes, image=PIXELS, image_options=(), **options):
    schema = {
        "o": rs.Boxes(["cat", "dog"], image="i", **options),
        "i": rs.Image("png", **dict(image_options)),
    }
    writer = write(tmp_path / "t", [{"o": boxes, "i": image}], schema, if_exists="overwrite")
    (example,) = oracle.examples(writer.files)
    example["corners"] = np.array([example[f"o/bbox/{side}"] for side in SIDES]).T
    return example, writer.stats


@pytest.mark.parametrize(
    ("box", "layout"),
    [
        (("dog", 10, 5, 30, 45), "xyxy"),
        ((2, [10, 5, 30, 45]), "XYXY"),
        (["dog", np.array([5, 10, 45, 30], np.float32)], "yxyx"),
        (np.array([2, 10, 5, 20, 40.0]), "xywh"),
        (("dog", (20, 25, 20, 40)), "cxcywh"),
        ({"label": "dog", "coordinates": {"x": 20, "y": 25, "width": 20, "height": 40}}, "xyxy"),
    ],
)
def test_every_way_to_give_a_box(tmp_path, box, layout):
    example, stats = stored(tmp_path, [box], layout=layout, image_options={"size": (7, 9)})
    np.testing.assert_allclose(example["corners"], [[0.1, 0.1, 0.3, 0.9]], rtol=1e-6)
    assert (example["o/class/label"], example["o/class/text"]) == ([2], [b"dog"])
    assert list(stats.conversions) == ["resized"]


def test_no_boxes_are_typed_empty_lists(tmp_path):
    example, _ = stored(tmp_path, [], extra={"view": "str"})
    assert example["o/class/label"] == example["o/class/text"] == example["o/view"] == []


def test_extra_values_in_order_or_by_name(tmp_path):
    place = {"x": 5, "y": 5, "width": 2, "height": 2}
    boxes = [
        ("cat", 1, 1, 2, 2, 1, "left"),
        ("cat", (1, 1, 2, 2), {"view": "é", "hard": 0}),
        {"label": "cat", "coordinates": place, "hard": True, "view": "", "type": "rectangle"},
    ]
    example, _ = stored(tmp_path, boxes, extra={"hard": "int64", "view": "str"})
    assert (example["o/hard"], example["o/view"]) == ([1, 0, 1], [b"left", "é".encode(), b""])


def test_a_box_over_the_edge_is_clipped_and_counted(tmp_path):
    example, stats = stored(tmp_path, [("cat", -1, 0, 101, 50)])
    assert example["corners"].tolist() == [[0, 0, 1, 1]]
    assert (stats.converted, list(stats.conversions)) == (1, ["boxes clipped"])


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (("cat", 100, 0, 120, 10), "no area within the image, which is 100 wide"),
        (("cat", 30, 0, 10, 10), "no area as xyxy"),
        (("cat", 10, 0, 10, 10), "no area as xyxy"),
        (("cat", 0, 0, float("nan"), 10), "nan is not a finite number"),
        (("cat", 0, 0, "9", 10), "'9' is not a finite number"),
        (("cat", 0, 0, 10**400, 10), "OverflowError|finite"),
        (("Cat", 0, 0, 9, 9), "did you mean 'cat'"),
        ((0, 0, 0, 9, 9), "no class has the number 0"),
        (("cat", 0, 0, 9), r"expected \(label, four numbers\)"),
        (("cat", 0, 0, 9, 9, {"x": 1}), "'x' is not declared"),
        ({"label": "cat", "x": 1}, "coordinates"),
        ("cat", "expected"),
    ],
)
def test_a_bad_box_makes_a_bad_record(tmp_path, box, message):
    with raises(rs.RecordError, message, position=0, field="o"):
        stored(tmp_path, [("cat", 1, 1, 2, 2), box])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_box_stays_on_its_mark(tmp_path, orientation):
    pixels = PIXELS.copy()
    pixels[:10, :30] = 255
    jpeg = encoded(pixels, exif=exif_block(orientation))
    upright = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(jpeg))))
    rows, columns = np.nonzero(upright[..., 0] > 128)
    box = ("cat", columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    example, _ = stored(tmp_path, [box], jpeg, {"max_side": 50})
    image = np.asarray(PIL.Image.open(io.BytesIO(example["i"][0])))[..., 0]
    left, top, right, bottom = np.rint(example["corners"][0] * (image.shape[::-1] * 2)).astype(int)
    assert (image[top:bottom, left:right] > 128).all()
    assert (image > 128).sum() == (right - left) * (bottom - top)


def test_hdf5_has_ragged_numbers_and_the_names_once(tmp_path):
    schema = {"i": rs.Image("raw"), "o": rs.Boxes({"a": 3}, image="i", extra={"area": "float32"})}
    records = [{"i": PIXELS, "o": [("a", 0, 0, 50, 25, 1.5)] * count} for count in (2, 0)]
    write(tmp_path / "t.h5", records, schema)
    with h5py.File(tmp_path / "t.h5") as file:
        assert [row.tolist() for row in file["o/bbox/xmax"]] == [[0.5, 0.5], []]
        assert json.loads(file["o/class/label"].attrs["class_to_idx"]) == {"a": 3}
    dataset = rs.open(tmp_path / "t.h5")
    assert (dataset.schema, dataset[0]["o/class/label"].tolist()) == (schema, [3, 3])


@pytest.mark.parametrize(
    ("make", "format", "message"),
    [
        (lambda: rs.Boxes(["a"], image="j"), "tfrecord", "names no rs.Image.*try 'i'"),
        (lambda: rs.Boxes(["a"], image=None), "tfrecord", "name of the rs.Image"),
        (lambda: rs.Boxes(["a"], image="i", layout="ltrb"), "tfrecord", "layout must be"),
        (lambda: rs.Boxes(["a"], image="i", extra=["x"]), "tfrecord", "dict of types"),
        (lambda: rs.Boxes(["a"], image="i", extra={"bbox/xmin": int}), "tfrecord", "both store"),
        (lambda: rs.Sequence(rs.Boxes(["a"], image="i")), "tfrecord", "cannot be steps"),
        (lambda: rs.Boxes(["a"], image="i"), "idx", "varying number of boxes"),
        (lambda: rs.Mask(image="i"), "idx", "cannot hold a PNG"),
    ],
)
def test_refused_at_open(tmp_path, make, format, message):
    with pytest.raises(rs.SchemaError, match=message):
        rs.RecordWriter(tmp_path / "t", {"i": rs.Image("raw"), "o": make()}, format=format)
