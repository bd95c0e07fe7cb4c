"""How `decode=True` returns masks, and how `verify(deep=True)` compares them with their image."""

import tracemalloc

import numpy as np
import pytest

import recstream as rs
from support.folders import encoded
from support.instances import IMAGE, MASKS, mask, record, write_to

NAMES = ["t", "t.h5", "theirs"]
SMALL = encoded(np.zeros((32, 64), np.uint8), "PNG")


def reasons(path):
    return {problem.record: problem.reason for problem in rs.verify(path, deep=True).problems}


@pytest.mark.parametrize("name", NAMES)
def test_masks_are_decoded_though_the_first_records_have_none(tmp_path, name):
    dataset = rs.open(write_to(tmp_path / name, map(record, [0] * 20 + [2])), decode=True)
    (batch,) = dataset.batches(21)
    assert dataset[0][MASKS] == batch[MASKS][0] == []
    for masks in dataset[20][MASKS], batch[MASKS][20]:
        np.testing.assert_array_equal(masks, [mask(0), mask(1)])


def test_other_bytes_under_the_key_of_masks_are_left_alone(tmp_path):
    path = write_to(
        tmp_path / "t", [record(1) | {MASKS: [b"run lengths"]}, record(2) | {MASKS: []}]
    )
    assert rs.open(path, decode=True)[0][MASKS] == [b"run lengths"] and not reasons(path)


@pytest.mark.parametrize("name", NAMES)
def test_instance_masks_of_another_size_or_number(tmp_path, name):
    good = record(2)[MASKS]
    changes = [good, [good[0], SMALL], good[:1], [], good * 2, [good[0], good[1][:-30]]]
    found = reasons(
        write_to(tmp_path / name, [record(0)] + [record(2) | {MASKS: each} for each in changes])
    )
    assert list(found) == [2, 3, 4, 5, 6] and all(MASKS in reason for reason in found.values())
    assert "mask 1 is 32x64, and its image 'image/encoded' is 64x128" in found[2]
    assert "1 mask for 2 boxes" in found[3] and "0 masks for 2 boxes" in found[4]


def test_the_masks_of_declared_boxes_are_compared_with_their_own_image(tmp_path):
    schema = {"image": rs.Image(), "other": rs.Image()}
    schema["things"] = rs.Boxes(["a"], image="other", extra={"mask": "bytes"})
    records = [
        {"image": IMAGE, "other": SMALL, "things": [("a", 0, 0, 9, 9, each)]}
        for each in (SMALL, IMAGE)
    ]
    assert list(reasons(write_to(tmp_path / "t", records, schema))) == [1]


@pytest.mark.parametrize(
    ("image", "key", "bad"),
    [
        ("image/encoded", "image/segmentation/class/encoded", [1]),
        ("image", "segmentation_mask", [1]),
        ("image", "thumbnail", []),
    ],
)
def test_class_masks_under_the_usual_keys(tmp_path, image, key, bad):
    records = [{image: IMAGE, key: each} for each in (encoded(mask(0), "PNG"), SMALL, b"")]
    assert (
        list(reasons(write_to(tmp_path / "theirs", records, {image: "bytes", key: "bytes"}))) == bad
    )


def test_a_declared_mask_of_another_size(tmp_path, monkeypatch):
    monkeypatch.setattr(rs.Mask, "_encode", lambda *_: [SMALL])
    schema = {"a": rs.Image("raw", describe=True), "b": rs.Mask(image="a")}
    found = reasons(write_to(tmp_path / "t", [{"a": IMAGE, "b": mask(0)}], schema))
    assert "the mask is 32x64, and its image 'a' is 64x128" in found[0]


def test_checking_holds_one_mask_at_a_time(tmp_path):
    png = encoded(np.zeros((1000, 1000), np.uint8), "PNG")
    schema = {"image/encoded": "bytes", MASKS: rs.Array("bytes", (None,))}
    path = write_to(tmp_path / "t", [{"image/encoded": png, MASKS: [png] * 60}], schema)
    tracemalloc.start()
    try:
        assert not reasons(path) and tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
