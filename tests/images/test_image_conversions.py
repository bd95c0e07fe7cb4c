"""Changes of format, orientation, mode and size, and the memory that they are charged."""

import random
import tracemalloc

import numpy as np
import pytest
from PIL import Image as PIL
from PIL import ImageOps, features

from recstream._failures import BadValue
from recstream._fields.image import Image
from support.images import (
    FakeJob,
    chunk,
    columns,
    decoded,
    deep_png,
    distance,
    encoded,
    exif_block,
    opened,
    store,
)
from support.samples import photo, real

RGBA = np.dstack([photo(), photo(1)[..., 0]])
OTHER_FORMATS = {"GIF": "GIF", "WEBP": "WebP", "BMP": "BMP", "TIFF": "TIFF", "PPM": "PNM"}
OTHER_FORMATS["JPEG2000"] = "JPEG 2000"
if "avif" in features.get_supported_modules():
    OTHER_FORMATS["AVIF"] = "AVIF"


@pytest.mark.parametrize("format", ["PNG", *OTHER_FORMATS])
def test_the_type_comes_from_the_content(tmp_path, format):
    path = tmp_path / "disguised.JPEG"
    path.write_bytes(encoded(format))
    name = OTHER_FORMATS.get(format, format)
    for declared, stored_as, tolerance in ("auto", "PNG", 0), ("jpeg", "JPEG", 8):
        job = FakeJob()
        data, *description = columns(Image(declared, describe=True), path, job)
        assert description == [48, 64, 3, stored_as]
        assert opened(data).format == stored_as
        assert job.changes == ([] if name == stored_as else [f"{name} to {stored_as}"])
        assert distance(decoded(data), decoded(path.read_bytes(), "RGB")) <= tolerance


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "0 bytes"),
        (b"<html>404 Not Found</html>", "not an image: it starts with b'<html>404"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "not an image"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (
            b"GIF89a",
            r"^the GIF is damaged \(Pillow cannot decode it\); replace it or leave it out$",
        ),
        (b"P5 60000 60000 255 ", "limit of pixels"),
    ],
)
def test_files_that_are_no_usable_image(tmp_path, content, reason):
    (tmp_path / "a.JPEG").write_bytes(content)
    with pytest.raises(BadValue, match=reason):
        store(Image(), tmp_path / "a.JPEG")


@pytest.mark.parametrize("format", OTHER_FORMATS)
def test_cut_files_of_other_formats_are_refused_under_any_check(format):
    data = encoded(format)
    with pytest.raises(BadValue, match="damaged"):
        store(Image(check="header"), data[: len(data) * 6 // 10])


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF"])
def test_random_damage_is_refused_or_leaves_a_readable_image(format, monkeypatch):
    monkeypatch.setattr(PIL, "MAX_IMAGE_PIXELS", 100_000)
    rng, sound = random.Random(0), encoded(format, photo(0, 16, 24), exif=exif_block(6))
    for _ in range(200):
        data = bytearray(sound)
        data[rng.randrange(min(len(data), 400))] = rng.randrange(256)
        try:
            stored, height, width, *_ = columns(Image("png", max_side=20, describe=True), data)
        except BadValue as refusal:
            assert " at 0x" not in refusal.reason
        else:
            assert decoded(stored).shape[:2] == (height, width)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "TIFF"])
def test_only_the_first_frame_is_kept(format):
    data = encoded(format, save_all=True, append_images=[PIL.fromarray(photo(1))])
    stored, changes = store(Image("raw", mode="RGB"), data)
    assert "first frame kept" in changes
    assert np.array_equal(stored, decoded(data, "RGB"))


def test_depth_in_other_formats():
    deep = photo()[..., 0].astype(np.uint16) * 200
    assert np.array_equal(decoded(store(Image(), encoded("TIFF", deep))[0]), deep)
    stored, changes = store(Image("raw"), b"P6 1 1 65535 \xff\xff\x80\x80\0\0")
    assert (stored.tolist(), changes) == ([[[255, 128, 0]]], ["16 to 8 bits"])


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_orientation(format, orientation):
    options = {} if format == "TIFF" else {"quality": 95}
    data = encoded(format, exif=exif_block(orientation, "<>"[orientation % 2]), **options)
    upright = ImageOps.exif_transpose(opened(data))
    stored, changes = store(Image(), data)
    assert ("turned upright" in changes) == (2 <= orientation <= 8)
    assert distance(decoded(stored), upright) < 3
    assert stored == data or not opened(stored).getexif()

    resized, _ = store(Image("raw", size=(20, 30)), data)
    assert distance(resized, upright.resize((30, 20))) < 1

    stored, changes = store(Image(exif="ignore"), data)
    assert "turned upright" not in changes
    assert distance(decoded(stored), photo()) < 4
    assert (stored == data) == (format in ("JPEG", "PNG"))


def test_exif_after_the_pixels_of_a_png():
    data = encoded("PNG")
    data = data[:-12] + chunk(b"eXIf", exif_block(8)[6:]) + data[-12:]
    assert np.array_equal(store(Image("raw"), data)[0], np.rot90(photo()))


def test_real_photos_in_every_orientation():
    paths = [real("exif") / f"Landscape_{number}.jpg" for number in range(9)]
    small = Image("raw", max_side=90)
    for path in paths:
        assert distance(store(small, path)[0], store(small, paths[1])[0]) < 3
    for path in paths[:2]:
        assert store(Image(), path) == (path.read_bytes(), [])


@pytest.mark.parametrize(
    ("source", "mode", "changes"),
    [
        ("L", "RGB", ["grey to RGB"]),
        ("L", "RGBA", ["alpha added", "grey to RGB"]),
        ("LA", "L", ["alpha dropped"]),
        ("LA", "RGBA", ["grey to RGB"]),
        ("RGB", "L", ["RGB to grey"]),
        ("RGB", "RGB", []),
        ("RGB", "RGBA", ["alpha added"]),
        ("RGBA", "L", ["alpha dropped", "RGB to grey"]),
        ("RGBA", "RGB", ["alpha dropped"]),
    ],
)
def test_modes(source, mode, changes):
    picture = PIL.fromarray(RGBA).convert(source)
    for value in np.asarray(picture), encoded("PNG", picture):
        data, reported = store(Image(mode=mode), value)
        assert reported == changes
        assert np.array_equal(decoded(data), picture.convert(mode))


def test_jpeg_drops_alpha():
    data, changes = store(Image("jpeg"), RGBA)
    assert (data, changes) == (store(Image("jpeg"), photo())[0], ["alpha dropped"])


def test_a_jpeg_stays_a_jpeg_in_another_mode():
    data, changes = store(Image(mode="L"), encoded("JPEG", quality=95))
    assert (opened(data).format, changes) == ("JPEG", ["RGB to grey"])
    assert distance(decoded(data), PIL.fromarray(photo()).convert("L")) < 2


@pytest.mark.parametrize(
    ("size", "max_side", "expected"),
    [((48, 64), 32, (24, 32)), ((64, 47), 10, (10, 7)), ((1, 900), 9, (1, 9))],
)
def test_max_side_keeps_the_aspect(size, max_side, expected):
    stored, changes = store(Image("raw", max_side=max_side), photo(0, *size))
    assert (stored.shape[:2], changes) == (expected, ["resized"])


def test_an_image_that_already_fits_is_untouched():
    data = encoded("JPEG")
    for field in Image(max_side=64), Image(max_side=500), Image(size=(48, 64), mode="RGB"):
        assert store(field, data) == (data, [])


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("size", [(10, 90), (100, 7)])
def test_resizing_is_pillows_bicubic(mode, size):
    picture = PIL.fromarray(RGBA).convert(mode)
    stored, _ = store(Image("raw", size=size), np.asarray(picture))
    error = np.abs(stored.astype(int) - picture.resize(size[::-1])).max()
    assert error <= (0 if "A" in mode else 1)  # Pillow rounds between its two passes


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_invisible_colour_does_not_bleed(dtype):
    full = np.iinfo(dtype).max
    pixels = np.array([[[full, 0, 0, full], [0, full, 0, 0]]], dtype)
    data, _ = store(Image(size=(1, 1)), pixels)
    assert decoded(data)[0, 0].tolist() == pytest.approx([255, 0, 0, 128], abs=1)


NOISE = np.random.default_rng(0).integers(0, 256, (700, 900, 4), np.uint8)
LARGE = {
    "strided array": lambda: NOISE[..., :3],
    "16-bit PNG": lambda: deep_png(NOISE[:400].astype(np.uint16) * 257),
    "palette PNG": lambda: encoded("PNG", PIL.fromarray(NOISE[..., 0]).convert("P")),
    "turned JPEG": lambda: encoded("JPEG", NOISE[..., :3], exif=exif_block(6)),
    "progressive JPEG": lambda: encoded("JPEG", NOISE[..., :3], progressive=True),
    "JPEG with junk": lambda: encoded("JPEG", NOISE[..., :3])[:-2] + b"\1" * 40 + b"\xff\xd9",
    "grey JPEG": lambda: encoded("JPEG", NOISE[..., 0]),
    "PNG with alpha": lambda: encoded("PNG", NOISE),
    "PNG": lambda: encoded("PNG", NOISE[..., :3]),
    "TIFF": lambda: encoded("TIFF", NOISE[..., :3], exif=exif_block(6)),
    "CMYK JPEG": lambda: encoded("JPEG", PIL.fromarray(NOISE).convert("CMYK")),
    "BMP": lambda: encoded("BMP", NOISE[..., :3]),
}


@pytest.mark.sweep(most=4)
@pytest.mark.parametrize("name", LARGE)
def test_the_charge_covers_what_python_and_numpy_allocate(name, tmp_path):
    value = LARGE[name]()
    if isinstance(value, bytes):
        (tmp_path / "image").write_bytes(value)
        value = tmp_path / "image"
    resizing = (
        Image("png", size=(800, 300)),
        Image("jpeg", max_side=500, mode="RGB"),
        Image("raw", size=(900, 900), mode="RGBA"),
    )
    for field in Image(), Image("jpeg", mode="L"), Image("raw"), *resizing:
        store(field, value)  # imports are outside the budget
        job = FakeJob()
        tracemalloc.start()
        try:
            field._encode(field._check(value), job)
            allocated = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert allocated <= job.peak + 65_536, field


def test_progressive_coefficients_are_charged():
    baseline, progressive = FakeJob(), FakeJob()
    pixels = np.zeros((1000, 1000, 3), np.uint8)
    columns(Image(), encoded("JPEG", pixels), baseline)
    columns(Image(), encoded("JPEG", pixels, progressive=True, subsampling=0), progressive)
    assert baseline.peak < pixels.size / 5
    assert progressive.peak > pixels.size * 2
