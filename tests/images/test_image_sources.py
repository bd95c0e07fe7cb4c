"""The kinds of value that an image field takes: arrays, PIL images, bytes and paths."""

import errno
import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as PIL
from PIL import ImageFile, ImageOps

from recstream._failures import BadValue
from recstream._fields.image import Image
from support.errors import raises
from support.images import FakeJob, decoded, distance, encoded, exif_block, opened, store
from support.samples import photo

RAW = Image("raw")

LAYOUTS = {
    "plain": lambda a: a,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "big-endian int32": lambda a: a.astype(">i4"),
    "lists": lambda a: a.tolist(),
    "memoryview": memoryview,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("format", ["raw", "png", "jpeg"])
def test_arrays_in_any_layout_are_stored_alike_kept_or_not(format, layout):
    field, value = Image(format), LAYOUTS[layout](photo())
    expected, changes = store(field, photo())
    assert changes == []
    for stored in store(field, value)[0], field._encode(field._check(value), FakeJob())[0]:
        assert memoryview(stored).c_contiguous
        assert bytes(stored) == bytes(expected)


def test_raw_pixels_are_uint8_with_no_axis_for_one_channel():
    mask = photo()[..., :1] > 128
    stored, _ = store(RAW, mask)
    assert stored.dtype == np.uint8
    assert np.array_equal(stored, mask[..., 0] * 255)


def test_the_caller_may_reuse_its_buffers():
    pixels, data, picture = photo(), bytearray(encoded("PNG")), PIL.fromarray(photo())
    values = [pixels, data, np.frombuffer(data, np.uint8), picture]
    kept = [RAW._keep(RAW._check(value)) for value in values]
    not_kept = RAW._encode(RAW._check(pixels), FakeJob())[0]
    pixels[:], data[:] = 0, bytes(len(data))
    picture.paste(0, (0, 0, *picture.size))
    for stored in [not_kept, *(RAW._encode(one, FakeJob())[0] for one in kept)]:
        assert np.array_equal(stored, photo())


def test_the_weight_is_that_of_the_snapshot():
    big = photo(0, 300, 400)
    for value, size in [
        (big, 360_000),
        (big.astype(np.int64), 360_000),
        (np.broadcast_to(np.uint8(0), (300, 400)), 120_000),
        (PIL.fromarray(big), 480_000),
        (bytearray(50_000), 50_000),
        ("a.jpg", 0),
    ]:
        assert size <= RAW._weigh(RAW._check(value)) < size + 5000


@pytest.mark.parametrize(
    ("format", "value", "reason"),
    [
        ("auto", np.zeros((4, 4), np.float32), "float32; convert them to uint8"),
        ("auto", PIL.new("F", (4, 4)), "floating-point"),
        ("auto", np.full((4, 4), 256), "from 256 to 256"),
        ("auto", np.full((4, 4), -1, np.int8), "from -1 to -1"),
        ("jpeg", np.zeros((4, 4), np.uint16), r'rs.Image\("png"\)'),
        ("raw", np.zeros((4, 4), ">u2"), "holds 8 bits"),
        ("auto", np.zeros((3, 8, 8), np.uint8), "moveaxis"),
        ("auto", np.zeros((1, 8, 8, 3), np.uint8), r"shape \(1, 8, 8, 3\)"),
        ("auto", np.zeros((0, 8), np.uint8), "at least one pixel"),
        ("auto", np.broadcast_to(np.uint8(0), (20_000, 20_000)), "268,435,456 pixels"),
        ("png", np.broadcast_to(np.uint8(0), (14_000, 14_000, 3)), "TensorFlow's limit"),
        ("jpeg", np.zeros((1, 65_501), np.uint8), "65,500 pixels a side; shrink it"),
        ("png", np.zeros((1, 1_000_001), np.uint8), "1,000,000 pixels a side"),
        ("auto", [[1, 2], [3]], "rows of equal length"),
        ("auto", None, "got None"),
        ("auto", io.BytesIO(), r"read\(\)"),
        ("auto", "", "not a path"),
        ("auto", "a\0b", "not a path"),
    ],
)
def test_refusals_in_the_call(format, value, reason):
    with pytest.raises(BadValue, match=reason):
        Image(format)._check(value)


@pytest.mark.parametrize(
    ("mode", "stored_mode", "changes"),
    [
        ("1", "L", []),
        ("L", "L", []),
        ("LA", "LA", []),
        ("P", "RGB", []),
        ("RGBA", "RGBA", []),
        ("RGBX", "RGB", []),
        ("CMYK", "RGB", ["CMYK to RGB"]),
        ("YCbCr", "RGB", ["YCbCr to RGB"]),
    ],
)
def test_pil_modes(mode, stored_mode, changes):
    picture = PIL.fromarray(photo()).convert(mode)
    data, reported = store(Image(), picture)
    assert (opened(data).format, opened(data).mode, reported) == ("PNG", stored_mode, changes)
    assert np.array_equal(decoded(data), picture.convert(stored_mode))


def test_pil_integers_are_16_bits_if_they_fit():
    values = np.array([[0, 300, 65535]], np.int32)
    assert np.array_equal(decoded(store(Image(), PIL.fromarray(values))[0]), values)
    with pytest.raises(BadValue, match="outside 0 to 65,535"):
        store(Image(), PIL.fromarray(values + 1))


def test_a_lazy_pil_image_may_be_closed_once_it_is_kept(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(encoded("PNG"))
    with PIL.open(path) as picture:
        checked = RAW._check(picture)
        assert picture.tile, "checking must not decode"
        kept = RAW._keep(checked)
    picture.close()
    assert np.array_equal(RAW._encode(kept, FakeJob())[0], photo())
    assert RAW._source(kept) == RAW._source(picture) == str(path)


def test_unreadable_pil_images_fail_in_the_pool():
    with opened(encoded("JPEG")) as closed:
        pass
    for picture, reason in (
        (closed, r"call its load\(\)"),
        (opened(encoded("JPEG")[:-99]), "damaged"),
    ):
        kept = RAW._keep(RAW._check(picture))
        with pytest.raises(BadValue, match=reason):
            RAW._encode(kept, FakeJob())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_pil_image_is_turned_exactly_once(format):
    data = encoded(format, exif=exif_block(6))
    upright = ImageOps.exif_transpose(opened(data))
    assert upright.size == (48, 64)
    for picture in opened(data), upright:
        assert distance(store(RAW, picture)[0], upright) == 0


def test_a_relative_path_survives_a_change_of_directory(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(encoded("JPEG"))
    monkeypatch.chdir(tmp_path)
    field = Image()
    found, missing = field._check(Path("a.jpg")), field._check("b.jpg")
    monkeypatch.chdir(tmp_path.parent)
    assert field._encode(field._keep(found), FakeJob())[0] == encoded("JPEG")
    assert field._source(found) == field._source("a.jpg") == "a.jpg"
    assert field._source(b"a.jpg") is None
    with raises(FileNotFoundError, filename="b.jpg"):
        field._encode(missing, FakeJob())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_folders_and_fifos_are_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo.jpg")
    for path, reason in (tmp_path, "a folder"), (tmp_path / "fifo.jpg", "a pipe"):
        with pytest.raises(BadValue, match=reason):
            store(Image(), path)


@pytest.mark.parametrize(
    ("start", "reason"), [(b"BMW sales, 1999", "not an image"), (b"\xff\xd8\xff\xe0", "2 GiB")]
)
def test_a_huge_file_is_refused_unread(tmp_path, start, reason):
    with open(tmp_path / "a.jpg", "wb") as file:
        file.write(start)
        file.truncate(3 << 30)
    job = FakeJob()
    with pytest.raises(BadValue, match=reason):
        RAW._encode(RAW._check(tmp_path / "a.jpg"), job)
    assert job.peak == 0


@pytest.mark.parametrize("failure", [MemoryError(), OSError(errno.EIO, "disk")])
def test_a_failing_machine_is_never_a_bad_record(failure, monkeypatch):
    def fail(*args):
        raise failure

    class Tensor:
        __array__ = fail

    values = [encoded("BMP"), opened(encoded("BMP")), Tensor()]
    monkeypatch.setattr(ImageFile.ImageFile, "load", fail)
    for value in values:
        with pytest.raises(type(failure)):
            store(RAW, value)


@pytest.mark.parametrize(
    "failure",
    [ValueError("Insufficient memory (case 4)"), RuntimeError("could not create JPEG decoder")],
)
def test_libjpeg_running_out_of_memory_is_a_memory_error(failure, monkeypatch):
    def fail(*args, **options):
        raise failure

    monkeypatch.setattr("simplejpeg.decode_jpeg", fail)
    with pytest.raises(MemoryError):
        store(Image("jpeg"), encoded("JPEG", progressive=True))
