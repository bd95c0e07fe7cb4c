"""Our baseline JPEG decoder accepts no file that libjpeg rejects, and decodes the same picture."""

import random

import numpy as np
import pytest
from PIL import Image as PIL
from PIL import ImageDraw, ImageOps

from recstream._failures import BadValue
from recstream._fields.image import Image
from support.images import (
    FakeJob,
    columns,
    decoded,
    decoded_by_libjpeg,
    distance,
    encoded,
    exif_block,
    flat_jpeg,
    is_plain_jpeg,
    opened,
    psnr,
    segment,
    store,
    wavy_jpeg,
)
from support.samples import photo, real

NOISE = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)
SOUND = encoded("JPEG", photo(0, 24, 40), restart_marker_blocks=1)
ADOBE = b"Adobe\0\x64\0\0\0\0"

PLAIN = {
    "4:4:4": encoded("JPEG", photo(1, 131, 173), subsampling=0),
    "4:2:2": encoded("JPEG", photo(2, 131, 173), subsampling=1),
    "4:2:0": encoded("JPEG", photo(3, 131, 173), subsampling=2),
    "4:4:0": wavy_jpeg([(1, 2), (1, 1), (1, 1)]),
    "4:1:1": wavy_jpeg([(4, 1), (1, 1), (1, 1)]),
    "each its own factors": wavy_jpeg([(2, 2), (1, 2), (2, 1)]),
    "more chroma than luma": wavy_jpeg([(1, 1), (3, 1), (1, 2)]),
    "grey": encoded("JPEG", photo(4, 131, 173)[..., 0]),
    "grey with factors": flat_jpeg(b"\x22", height=32, width=48),
    "its own codes": encoded("JPEG", photo(5, 131, 173), optimize=True),
    "restarts": encoded("JPEG", photo(6, 131, 173), restart_marker_blocks=3),
    "padded restarts": SOUND.replace(b"\xff\xd0", b"\xff\xff\xff\xd0"),
    "noise, with the longest codes": encoded("JPEG", NOISE // 2 + 64, quality=100, subsampling=0),
    "the lowest quality": encoded("JPEG", photo(7, 131, 173) // 2 + 64, quality=1),
    "Adobe's YCbCr": SOUND[:2] + segment(0xEE, ADOBE + b"\1") + SOUND[20:],
    "bytes after the end": SOUND + b"\0trailer",
}
NOT_PLAIN = {
    "progressive": encoded("JPEG", progressive=True),
    "RGB": encoded("JPEG", keep_rgb=True),
    "Adobe's RGB": SOUND[:2] + segment(0xEE, ADOBE + b"\0") + SOUND[20:],
    "16-bit quantisers": encoded("JPEG", qtables=[[300] * 64] * 2),
    "junk before the end": SOUND[:-2] + b"\1" * 40 + SOUND[-2:],
    "a restart before the end": SOUND[:-2] + b"\xff\xd5" + SOUND[-2:],
}


@pytest.mark.parametrize("name", PLAIN | NOT_PLAIN)
@pytest.mark.parametrize("share", [1.3, 0.9, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.05])
def test_each_size_of_block_gives_libjpegs_picture(name, share):
    data = (PLAIN | NOT_PLAIN)[name]
    assert is_plain_jpeg(data) == (name in PLAIN)
    height, width = (max(1, round(side * share)) for side in opened(data).size[::-1])
    expected = opened(data).resize((width, height))
    assert psnr(store(Image("raw", size=(height, width)), data)[0], expected) > 35


def test_at_full_size_grey_is_within_one_of_libjpeg():
    data = encoded("JPEG", NOISE[..., 0], quality=90, exif=exif_block(6))
    turned, _ = store(Image(quality=100), data)
    expected = encoded("JPEG", ImageOps.exif_transpose(opened(data)), quality=100)
    assert distance(decoded(turned), decoded(expected)) < 0.2


def test_real_photos_are_plain_and_close_to_a_full_decode():
    for path in real("exif") / "Landscape_1.jpg", *sorted(real("bccd").glob("JPEGImages/*"))[:3]:
        assert is_plain_jpeg(path.read_bytes())
        for side in 500, 224, 64:
            ours, _ = store(Image("raw", max_side=side), path)
            with PIL.open(path) as whole:
                assert psnr(ours, whole.resize(ours.shape[1::-1])) > 46


@pytest.mark.parametrize("side", [400, 320, 256, 200, 128, 70])
def test_black_text_stays_sharp_and_no_darker(side):
    page = PIL.new("L", (800, 600), 255)
    for top in range(0, 600, 22):
        ImageDraw.Draw(page).text((5, top), "Sphinx of black quartz 0123 " * 4, 0, font_size=18)
    data = encoded("JPEG", page, quality=90)
    ours, _ = store(Image("raw", max_side=side), data)
    expected = np.asarray(opened(data).resize(ours.shape[::-1]))
    assert psnr(ours, expected) > 37
    assert abs(ours.mean() - np.mean(page.resize(ours.shape[::-1]))) < 0.5


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [None, (23, 31)])
def test_colours_stay_on_their_shapes_when_odd_sizes_turn(orientation, subsampling, size):
    pixels = np.full((45, 67, 3), 128, np.uint8)
    pixels[10:21, 14:31] = 230, 90, 60
    data = encoded(
        "JPEG", pixels, quality=100, subsampling=subsampling, exif=exif_block(orientation)
    )
    expected = ImageOps.exif_transpose(opened(data))
    ours = opened(store(Image(quality=100, size=size), data)[0])

    def centre_of_red(image):
        red = np.asarray(image.convert("YCbCr"), float)[..., 2] - 128
        return [(red * (axis + 0.5)).sum() / red.sum() for axis in np.indices(red.shape)]

    assert centre_of_red(ours) == pytest.approx(centre_of_red(expected.resize(ours.size)), abs=0.15)


@pytest.mark.parametrize("format", ["jpeg", "png", "raw"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("name", ["4:2:0", "grey"])
def test_each_mode_and_format(name, mode, format):
    if (mode, format) != ("RGBA", "jpeg"):
        stored, _ = store(Image(format, mode=mode, size=(40, 50), quality=100), PLAIN[name])
        expected = opened(PLAIN[name]).convert(mode).resize((50, 40))
        assert distance(stored if format == "raw" else decoded(stored), expected) < 3


def test_every_small_size():
    for height in range(1, 20):
        for width in range(1, 20):
            data = encoded("JPEG", np.full((height, width, 3), (200, 90, 40), np.uint8))
            assert is_plain_jpeg(data)
            stored, _ = store(Image(size=(width, height + 1)), data)
            assert distance(decoded(stored), np.full((width, height + 1, 3), (200, 90, 40))) < 2


def mutations(data, rng):
    for at in range(2, len(data)):
        yield data[:at] + data[at + 1 :]
        yield data[:at] + data[-2:]
        for byte in 0, 0xFF, data[at] ^ 1, data[at] ^ 0x10, rng.randrange(256):
            yield data[:at] + bytes([byte]) + data[at + 1 :]


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 1}, {"subsampling": 0}], ids=str)
def test_whatever_it_takes_libjpeg_takes(options):
    outcomes = []
    sound = encoded("JPEG", photo(0, 20, 36), optimize=True, **options)
    for data in mutations(sound, random.Random(0)):
        outcomes.append(is_plain_jpeg(data))
        if outcomes[-1]:
            decoded_by_libjpeg(data)
    assert 0.1 < np.mean(outcomes) < 0.6


@pytest.mark.parametrize("field", [Image(), Image(max_side=9)], ids=repr)
def test_restarts_out_of_order_are_damage(field):
    with pytest.raises(BadValue, match="instead of RST"):
        store(field, SOUND.replace(b"\xff\xd1", b"\xff\xd4"))


def test_only_a_jpeg_that_needs_a_fallback_pays_for_one():
    data = encoded("JPEG", np.zeros((1500, 2000, 3), np.uint8))
    plain, quirky = FakeJob(), FakeJob()
    columns(Image(max_side=512), data, plain)
    columns(Image(max_side=512), data[:-2] + b"\1" * 40 + data[-2:], quirky)
    assert plain.peak < 1500 * 2000 * 1.4 < quirky.peak / 2
