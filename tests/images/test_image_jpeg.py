"""JPEG: what is kept, what is converted and what is refused."""

import numpy as np
import pytest
import simplejpeg
from PIL import Image as PIL
from PIL import JpegImagePlugin

from recstream._failures import BadValue
from recstream._fields.image import Image
from support.images import decoded, distance, encoded, flat_jpeg, opened, segment, store
from support.samples import photo, real

PIXELS = photo(0, 96, 128)
SOUND = encoded("JPEG", PIXELS, quality=95)
PROGRESSIVE = encoded("JPEG", PIXELS, progressive=True)
SCAN = SOUND.index(b"\xff\xda")
JUNK_IN_HEADER = SOUND[:SCAN] + b"\0\1\2" + SOUND[SCAN:]
ZEROED_SCAN_HEADER = SOUND[: SCAN + 12] + b"\0" + SOUND[SCAN + 13 :]
ODD_SUBSAMPLING = flat_jpeg(b"\x31\x11\x11")

KEPT = {
    "baseline": SOUND,
    "progressive": PROGRESSIVE,
    "grey": encoded("JPEG", PIXELS[..., 0]),
    "one pixel": encoded("JPEG", PIXELS[:1, :1]),
    "bytes after the end": SOUND + b"\0trailer\xff\xd8\xff",
    "junk in the header": JUNK_IN_HEADER,
    "junk before the end": SOUND[:-2] + b"\1" * 40 + SOUND[-2:],
    "padded markers": SOUND[:SCAN] + b"\xff\xff" + SOUND[SCAN:],
    "unknown JFIF version": SOUND[:11] + b"\3" + SOUND[12:],
    "zeroed scan header": ZEROED_SCAN_HEADER,
    "odd subsampling": ODD_SUBSAMPLING,
    "arithmetic coding": flat_jpeg(b"\x11", frame=0xC9, scan=b""),
    "MPO": encoded("MPO", PIXELS, save_all=True, append_images=[PIL.new("RGB", (8, 8))]),
    "unreadable EXIF": SOUND[:2] + segment(0xE1, b"Exif\0\0MM\0*\xff\xff\xff\xff") + SOUND[2:],
}

REFUSED = {
    "cut to 60%": (SOUND[: len(SOUND) * 6 // 10], "cut short"),
    "cut in the header": (SOUND[:100], "cut short"),
    "no end marker": (SOUND[:-2], "cut short"),
    "zeros for its end": (SOUND[:-500] + bytes(500), "cut short"),
    "progressive and cut": (PROGRESSIVE[:-40], "cut short"),
    "odd and cut": (ODD_SUBSAMPLING[:-2], "cut short"),
    "cut, with a thumbnail": (SOUND[:2] + segment(0xE1, SOUND) + SOUND[2:-500], "cut short"),
    "cut and closed": (SOUND[:-500] + SOUND[-2:], "premature end"),
    "a hole behind junk": (JUNK_IN_HEADER[:-500] + SOUND[-2:], "premature end"),
    "a hole behind a quirk": (ZEROED_SCAN_HEADER[:-500] + SOUND[-2:], "premature end"),
    "an unknown marker": (SOUND[:-2] + b"\1" * 40 + segment(0x55, b"") + SOUND[-2:], "damaged"),
    "no scan": (SOUND[:SCAN] + SOUND[-2:], "holds no image"),
    "12 bits": (flat_jpeg(b"\x11", frame=0xC1, precision=12), "12-bit"),
    "hierarchical": (flat_jpeg(b"\x11", frame=0xC5), "SOF5"),
    "two components": (flat_jpeg(b"\x11\x11"), "2 colour components"),
    "no height": (flat_jpeg(b"\x11", height=0), "at least one pixel"),
    "too wide": (flat_jpeg(b"\x11", width=65_501, scan=b""), "65,500"),
    "too many pixels": (flat_jpeg(b"\x11", height=60_000, width=60_000, scan=b""), "limit"),
}


@pytest.mark.parametrize("name", KEPT)
def test_sound_files_are_stored_byte_for_byte_and_decode(name):
    data = KEPT[name]
    assert store(Image(), data) == store(Image("jpeg", quality=10), data) == (data, [])
    if name != "unreadable EXIF":  # which Pillow warns about
        assert distance(store(Image("raw"), data)[0], decoded(data)) < 0.5


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("field", [Image(), Image("raw", size=(4, 4))], ids=repr)
def test_broken_files_are_refused(field, name):
    data, reason = REFUSED[name]
    with pytest.raises(BadValue, match=reason):
        store(field, data)


def test_every_truncation_is_refused():
    data = encoded("JPEG", PIXELS[:16, :16], progressive=True)
    for size in range(len(data)):
        with pytest.raises(BadValue):
            store(Image(), data[:size])


def test_a_header_check_reads_no_further():
    assert store(Image(check="header"), SOUND[:-500]) == (SOUND[:-500], [])
    with pytest.raises(BadValue, match="cut short"):
        store(Image(check="header"), SOUND[:100])


def test_real_photos_are_stored_byte_for_byte():
    paths = sorted(real("bccd").glob("JPEGImages/*.jpg"))
    assert paths
    for path in paths:
        assert store(Image(), path) == (path.read_bytes(), [])


def red_in_ink(kind):
    if kind == "YCCK":
        inverted = np.full((16, 16, 4), (255, 0, 0, 255), np.uint8)
        data = simplejpeg.encode_jpeg(inverted, 95, "CMYK")
        assert simplejpeg.decode_jpeg_header(data)[2] == "YCCK"
        return data
    if kind == "not inverted":  # Pillow inverts, and says so in the Adobe segment
        data = encoded("JPEG", PIL.new("CMYK", (16, 16), (255, 0, 0, 255)))
        return data.replace(b"Adobe", b"Other")
    data = encoded("JPEG", PIL.new("CMYK", (16, 16), (0, 255, 255, 0)))
    return data[:-2] + b"\1" * 40 + data[-2:] if kind == "quirky" else data


@pytest.mark.parametrize("kind", ["CMYK", "YCCK", "not inverted", "quirky"])
@pytest.mark.parametrize("check", ["decode", "header"])
def test_red_ink_becomes_red_light(kind, check):
    data, changes = store(Image(check=check), red_in_ink(kind))
    assert (opened(data).format, opened(data).mode, changes) == ("JPEG", "RGB", ["CMYK to RGB"])
    assert distance(decoded(data), np.full((16, 16, 3), (255, 0, 0))) < 2


def test_a_lossless_jpeg_is_converted():
    lossless = flat_jpeg(b"\x11", frame=0xC3, scan=bytes(32 * 48 // 8))
    data, changes = store(Image(), lossless)
    assert changes == ["lossless JPEG to PNG"]
    assert np.array_equal(decoded(data), np.full((32, 48), 128))
    assert np.array_equal(store(Image("raw", max_side=3), lossless)[0], np.full((2, 3), 128))


def test_encoding_is_420_at_the_declared_quality():
    fine, coarse = (store(Image("jpeg", quality=quality), PIXELS)[0] for quality in (95, 30))
    assert JpegImagePlugin.get_sampling(opened(fine)) == 2
    assert opened(fine).quantization == opened(SOUND).quantization
    assert distance(decoded(fine), PIXELS) < 3 < distance(decoded(coarse), PIXELS)
    assert opened(store(Image("jpeg"), PIXELS[..., 0])[0]).mode == "L"


@pytest.mark.parametrize("junk", [0, 40])
@pytest.mark.parametrize("max_side", [150, 80, 40, 20])
def test_scaling_while_decoding_does_not_shift_the_image(max_side, junk):
    data = encoded("JPEG", photo(1, 241, 321), quality=95, subsampling=0)
    stored, _ = store(Image("raw", max_side=max_side), data[:-2] + b"\1" * junk + data[-2:])
    assert distance(stored, opened(data).resize(stored.shape[1::-1])) < 1.2
