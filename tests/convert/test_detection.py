"""Box repairs, declared sizes and EXIF frames; also resuming, dry runs and HDF5 output."""

import errno
import functools
import io
import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image, ImageOps

import recstream as rs
from recstream import convert
from recstream.convert._boxes import detection as _detection
from recstream.convert._imagenet import boxes as _imagenet_boxes
from support.errors import raises
from support.folders import encoded
from support.running import contents
from support.voc import CAT, CAT_FRACTIONS, JPEG, converted, files, found, voc_root, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

ORIENTATION = 0x0112


@pytest.fixture
def voc(src, out):
    return functools.partial(converted, "voc", src, out)


@pytest.fixture(params=["voc", "imagenet"])
def either(request, src, out):
    """A converter that reads images and their XML box files from the folder `src`/cat."""
    options = {"boxes": src} if request.param == "imagenet" else {}
    return functools.partial(getattr(convert, request.param), src, **options)


@pytest.fixture
def read(either, out):
    return functools.partial(converted, either.func.__name__, *either.args, out, **either.keywords)


@pytest.mark.parametrize(
    ("sides", "stored", "kinds"),
    [
        ((0, 0, 32, 16), (0, 0, 1, 1), []),
        ((8, -1, 33, 12), (0.25, 0, 1, 0.75), ["boxes clipped"]),
        ((16, 12, 8, 2), CAT_FRACTIONS, ["boxes with reversed corners, repaired"]),
        ((40, 2, 8, 12), (0.25, 0.125, 1, 0.75), ["boxes with reversed", "boxes clipped"]),
        ((0.25, 0.25, 0.5, 0.5), (1 / 128, 1 / 64, 1 / 64, 1 / 32), ["boxes within the first"]),
        ((40, 2, 50, 12), None, ["boxes outside their image, dropped"]),
        ((32, 2, 33, 12), None, ["boxes outside their image, dropped"]),
        ((8, 2, 8, 12), None, ["boxes of zero area, dropped"]),
        ((8, 2, 8.00000001, 12), None, ["boxes of zero area, dropped"]),
        (("nan", 2, 8, 12), None, ["boxes that are not numbers, dropped"]),
        ((1, 2, "inf", 12), None, ["boxes that are not numbers, dropped"]),
    ],
)
def test_no_box_changes_silently_or_costs_its_image(src, read, sides, stored, kinds):
    files(src, {"cat/a.jpg": JPEG, "cat/a.xml": xml(("cat", *sides), CAT)})
    report, records = read()
    assert records["cat/a.jpg" if report.counted == "box" else "a.jpg"]["boxes"] == [
        box for box in (stored, CAT_FRACTIONS) if box
    ]
    for finding, kind in zip(report.findings, kinds, strict=True):
        assert finding.kind.startswith(kind) and finding.file == "cat/a.xml"
        assert "32 wide and 16 high" in finding.detail


def test_a_dropped_box_leaves_every_list_and_the_counts(src, out, voc):
    flat = ("dog", 3, 3, 3, 9, "<difficult>1</difficult><pose>Rear</pose>")
    voc_root(src, {"a": xml(flat, CAT), "b": xml(flat), "c": xml()})
    report, records = voc()
    for name, count in (("a.jpg", 1), ("b.jpg", 0), ("c.jpg", 0)):
        lists = [values for key, values in records[name].items() if key.startswith("object/")]
        assert [len(values) for values in lists] == [count] * 9
    assert records["a.jpg"]["object/difficult"] == [0]
    assert [(entry.name, entry.count) for entry in report.classes] == [("cat", 1), ("dog", 0)]
    assert found(report)[-1] == ("images with no boxes, kept", "Annotations/c.xml")
    listed = map(json.loads, Path(report.findings_file).read_text().splitlines())
    assert [(line["kind"], line["file"]) for line in listed] == found(report)


@pytest.mark.parametrize("size", [(0, 0), (16, 0), None])
def test_without_a_size_the_images_own_is_used(src, read, size):
    files(src, {"cat/a.jpg": JPEG, "cat/a.xml": xml(CAT, size=size)})
    assert [record["boxes"] for record in read()[1].values()] == [[CAT_FRACTIONS]]


def test_boxes_drawn_on_a_larger_copy_are_scaled(src, voc):
    voc_root(src, {"a": xml(("cat", 16, 4, 32, 24), size=(32, 64))})
    report, records = voc()
    assert records["a.jpg"]["boxes"] == [CAT_FRACTIONS]
    assert "another size" in report.findings[0].kind
    assert report.findings[0].detail == "a.jpg: annotated 64 wide and 32 high, but it is 32 wide"


def test_a_size_of_another_shape_is_a_bad_input(src, voc):
    voc_root(src, {"a": xml(CAT, size=(32, 16))})
    with pytest.raises(rs.RecordError, match=r"a\.jpg: .* 16 wide and 32 high, but it is 32 wide"):
        voc()


def test_boxes_and_keys_follow_a_converted_image(src, voc):
    voc_root(src, {"a": xml(CAT)}, encoded(np.zeros((16, 32), np.uint8), "GIF"))
    record = voc(size=(10, 6))[1]["a.jpg"]
    assert Image.open(io.BytesIO(record["encoded"][0])).size == (6, 10)
    assert (record["format"], record["height"], record["width"]) == ([b"png"], [10], [6])
    assert record["boxes"] == [CAT_FRACTIONS]


def mark(image):
    """Returns the corners of the image's white area."""
    return image.convert("L").point(lambda value: 255 * (value > 127)).getbbox()


def marked(orientation, upright):
    """A JPEG with a white corner, and XML with a box around that corner in either frame."""
    pixels, exif = np.zeros((32, 64), np.uint8), Image.Exif()
    pixels[:8, :24], exif[ORIENTATION] = 255, orientation
    data = encoded(pixels, exif=exif)
    shown = Image.open(io.BytesIO(data))
    shown = ImageOps.exif_transpose(shown) if upright else shown
    return data, xml(("cat", *mark(shown)), size=shown.size[::-1])


def assert_on_the_mark(record):
    stored = Image.open(io.BytesIO(record["encoded"][0]))  # ignores EXIF, as TensorFlow does
    assert stored.size == (*record["width"], *record["height"])
    assert np.multiply(record["boxes"], stored.size * 2).tolist() == [list(mark(stored))]


@pytest.mark.parametrize("exif", ["apply", "ignore"])
def test_the_box_stays_on_the_mark_in_every_orientation(src, read, exif):
    """If the declared size identifies the frame, it takes priority. Otherwise `exif` decides."""
    frames = [(n, exif == "apply") for n in range(1, 9)] + [
        (n, exif != "apply") for n in range(5, 9)
    ]
    for number, frame in enumerate(frames):
        files(
            src, dict(zip([f"cat/{number}.jpg", f"cat/{number}.xml"], marked(*frame), strict=True))
        )
    report, records = read(exif=exif)
    assert len(records) == 12 and not report.findings
    for record in records.values():
        assert_on_the_mark(record)


@pytest.mark.parametrize("upright", [True, False])
def test_without_exif_it_asks_unless_the_size_tells(src, voc, upright):
    for orientation in range(1, 9):
        data, text = marked(orientation, upright)
        voc_root(src, {str(orientation): text}, data)
    report, records = voc(on_error="skip", shuffle=False)
    assert list(records) == [f"{n}.jpg" for n in (1, 5, 6, 7, 8)]
    for record in records.values():
        assert_on_the_mark(record)
    for orientation, error in zip((2, 3, 4), report.rejects, strict=True):
        assert f"{orientation}.jpg: it has EXIF orientation {orientation}" in error
        assert 'exif="apply"' in error


def test_a_turned_photo_with_no_size_asks_too(src, voc):
    voc_root(src, {"a": xml(CAT, size=None)}, marked(6, True)[0])
    with raises(rs.RecordError, "EXIF orientation 6", cure="exif"):
        voc()


def troubled(src):
    for n in range(12):
        files(src, {f"cat/{n}.jpg": JPEG, f"cat/{n}.xml": xml(CAT, ("cat", 30, 1, 28 + n, 5))})
    files(src, {"cat/3.jpg": b"text", "cat/7.jpg": JPEG[:-40], "cat/8.xml": "<annotation>"})
    files(src, {"cat/lone.jpg": JPEG, "cat/orphan.xml": xml(CAT), "cat/9.xml": xml(size=None)})


def summary(report):
    return report.findings, report.finding_counts, report.classes, report.rejects


def test_a_resume_ends_with_the_same_files_and_findings(src, tmp_path, either, monkeypatch):
    troubled(src)
    options = {"shard_records": 2, "on_error": "skip", "shuffle": False, "workers": 1}
    clean = either(tmp_path / "clean/train", **options)

    def failing(real, path):
        if Path(path).stem == "9" and (tmp_path / "out").exists():
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real(path)

    with monkeypatch.context() as patch:
        for module, name in ((_detection, "whole_digest"), (_imagenet_boxes, "read_annotation")):
            patch.setattr(module, name, functools.partial(failing, getattr(module, name)))
        with pytest.raises(OSError, match="Input/output"):
            either(tmp_path / "out/train", **options)
    for _ in range(2):
        resumed = either(tmp_path / "out/train", if_exists="resume", **options)
        assert resumed.stats.resumed > 0 and summary(resumed) == summary(clean)
        assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_a_dry_run_finds_what_a_run_does(src, out, either):
    troubled(src)
    dry = either(out, dry_run=True)
    assert not out.parent.exists()
    real = either(out, on_error="skip")
    assert summary(dry) == summary(real) and len(dry.finding_counts) >= 5
    assert dry.stats.bytes_written == real.stats.bytes_written


def test_hdf5_has_ragged_boxes(src, tmp_path):
    voc_root(src, {"a": xml(CAT, ("dog", 0, 0, 8, 8)), "b": xml()})
    report = convert.voc(src, tmp_path / "train.h5", size=(8, 8), shuffle=False)
    with h5py.File(report.files[0]) as file:
        assert file["image/encoded"].shape == (2, 8, 8, 3)
        assert [row.tolist() for row in file["image/object/bbox/xmax"]] == [[0.5, 0.25], []]
        assert [row.tolist() for row in file["image/object/class/label"]] == [[1, 2], []]
    assert "'view'" in report.notes[0]


def test_idx_is_refused(src, out, either):
    files(src, {"cat/a.jpg": JPEG, "cat/a.xml": xml(CAT)})
    with raises(rs.UsageError, "boxes", cure=('format="tfrecord"', 'format="hdf5"')):
        either(out, format="idx")
