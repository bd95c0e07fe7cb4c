"""What the converter stores for each kind of file."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from PIL import Image

import recstream as rs
from support.folders import encoded, tree
from support.samples import photo


def stored(record):
    return Image.open(io.BytesIO(record["encoded"]))


def test_a_record_has_the_classification_layout(src, run):
    jpeg = encoded(photo())
    tree(src, {"cat/a.jpg": jpeg})
    assert run()[1]["a.jpg"] == {
        "encoded": jpeg,
        "format": b"JPEG",
        "colorspace": b"RGB",
        "height": 48,
        "width": 64,
        "channels": 3,
        "filename": b"a.jpg",
        "class/label": 0,
        "class/text": b"cat",
    }


def test_grey_images_have_one_channel_and_the_constant_colorspace(src, run):
    tree(src, {"cat/a.jpg": encoded(photo()[..., 0])})
    record = run()[1]["a.jpg"]
    assert (record["channels"], record["colorspace"]) == (1, b"RGB")


def test_red_cmyk_and_ycck_become_red_rgb_and_are_listed(src, run):
    cmyk = encoded(Image.new("CMYK", (16, 16), (0, 255, 255, 0)))
    inverted_ink = np.full((16, 16, 4), (255, 0, 0, 255), np.uint8)
    ycck = simplejpeg.encode_jpeg(inverted_ink, 95, colorspace="CMYK")
    assert [Image.open(io.BytesIO(data)).info["adobe_transform"] for data in (cmyk, ycck)] == [0, 2]
    tree(src, {"red/cmyk.jpg": cmyk, "red/ycck.jpg": ycck})
    report, records = run()
    for record in records.values():
        assert stored(record).mode == "RGB"
        assert np.allclose(stored(record), (255, 0, 0), atol=6)
    listed = [path for tally in report.stats.conversions.values() for path in tally.examples]
    assert {Path(path).name for path in listed} == {"cmyk.jpg", "ycck.jpg"}
    assert report.stats.converted == 2


def test_the_content_decides_the_format(src, run):
    files = {f"c/{kind}.JPEG": encoded(photo(), kind) for kind in ("PNG", "GIF", "WEBP")}
    tree(src, {**files, "c/text.JPEG": b"404 Not Found"})
    with pytest.raises(rs.RecordError, match=r"text\.JPEG"):
        run()
    report, records = run(on_error="skip")
    assert sorted(records) == ["GIF.JPEG", "PNG.JPEG", "WEBP.JPEG"]
    for name, record in records.items():
        assert record["format"].decode() == stored(record).format
        original = Image.open(src / "c" / name)
        assert np.array_equal(stored(record).convert("RGB"), original.convert("RGB"))
    assert json.loads(Path(report.rejects_file).read_text())["source"].endswith("text.JPEG")


def test_cut_and_empty_files_are_rejected_but_trailing_bytes_are_not(src, run):
    jpeg = encoded(photo(0, 200, 300))
    cut, padded = jpeg[: len(jpeg) * 6 // 10], jpeg + b"trailer"
    tree(src, {"a/cut.jpg": cut, "b/empty.jpg": b"", "b/padded.jpg": padded})
    report, records = run(on_error="skip")
    assert {name: record["encoded"] for name, record in records.items()} == {"padded.jpg": padded}
    assert report.stats.rejected == 2
    assert [(entry.name, entry.count) for entry in report.classes] == [("a", 0), ("b", 1)]


def test_a_16_bit_grey_png_keeps_its_depth(src, run):
    depths = np.arange(0, 64_000, 1000, dtype=np.uint16).reshape(8, 8)
    tree(src, {"c/depth.png": encoded(depths, "PNG")})
    assert np.array_equal(stored(run()[1]["depth.png"]), depths)


def test_a_source_of_nothing_but_bad_files_fails(src, out, run):
    tree(src, {"c/a.jpg": b"", "c/b.jpg": b"text"})
    with pytest.raises(rs.IncompleteError):
        run(on_error="skip")
    assert not list(out.parent.glob("train*"))


@pytest.mark.parametrize(
    ("options", "described"),
    [
        ({}, (64, 48, 3, b"JPEG")),
        ({"exif": "ignore"}, (48, 64, 3, b"JPEG")),
        ({"size": (10, 20)}, (10, 20, 3, b"JPEG")),
        ({"max_side": 32}, (32, 24, 3, b"JPEG")),
        ({"mode": "L", "image_format": "png"}, (64, 48, 1, b"PNG")),
    ],
)
def test_image_options_reach_the_images(src, run, options, described):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    tree(src, {"c/a.jpg": encoded(photo(), exif=sideways)})
    record = run(**options)[1]["a.jpg"]
    assert tuple(record[key] for key in ("height", "width", "channels", "format")) == described
    assert stored(record).size == (record["width"], record["height"])
