"""Our JPEG encoder, against libjpeg's with its accurate DCT, which is Pillow's."""

import tracemalloc

import numpy as np
import pytest

from recstream._fields.image import Image
from recstream._images import jpeg_encoder
from support.images import (
    FakeJob,
    decoded,
    decoded_by_libjpeg,
    encoded,
    is_plain_jpeg,
    psnr,
    store,
)
from support.samples import photo, real

RNG = np.random.default_rng(0)
ROWS, COLUMNS = np.indices((64, 64))


def ours(pixels, quality):
    return store(Image("jpeg", quality=quality), pixels)[0]


def header(data):
    return data[: data.index(b"\0\x3f\0", data.index(b"\xff\xda"))]


@pytest.mark.parametrize("pixels", [photo(), photo()[..., 0]], ids=["colour", "grey"])
def test_the_header_is_libjpegs_at_every_quality(pixels):
    for quality in range(1, 101):
        assert header(ours(pixels, quality)) == header(encoded("JPEG", pixels, quality=quality))


def assert_as_good_as_libjpeg(pixels, quality):
    data, theirs = ours(pixels, quality), encoded("JPEG", pixels, quality=quality)
    assert psnr(decoded(data), pixels) > psnr(decoded(theirs), pixels) - 0.05
    assert len(data) < 1.01 * len(theirs)


@pytest.mark.parametrize("quality", [10, 75, 90, 95, 100])
def test_error_and_size_are_libjpegs(quality):
    pixels = photo(1, 250, 333)
    assert_as_good_as_libjpeg(pixels, quality)
    assert_as_good_as_libjpeg(pixels[..., 1], quality)


@pytest.mark.parametrize("quality", [75, 95])
def test_so_they_are_on_real_photos(quality):
    for path in real("exif") / "Landscape_1.jpg", *sorted(real("bccd").glob("JPEGImages/*"))[:2]:
        assert_as_good_as_libjpeg(decoded(path.read_bytes())[3:, 5:], quality)


def test_every_small_size():
    for height in range(1, 35):
        for width in range(1, 35):
            for pixels in photo(2, height, width), photo(2, height, width)[..., :1]:
                assert psnr(decoded_by_libjpeg(ours(pixels, 98)), pixels) > 33


@pytest.mark.parametrize(
    "pattern",
    [
        (ROWS + COLUMNS) % 2,
        (ROWS // 8 + COLUMNS // 8) % 2,  # the largest change between blocks
        (COLUMNS + 1) // 2 % 2,  # the largest coefficient
        RNG.integers(0, 2, (64, 64)),
        np.ones((64, 64)),
    ],
)
def test_extremes_survive(pattern):
    pixels = (pattern * 255).astype(np.uint8)
    data = ours(pixels, 100)
    assert is_plain_jpeg(data)
    assert np.abs(decoded_by_libjpeg(data)[..., 0] - pixels.astype(int)).max() <= 2


def test_the_last_coefficient_alone_takes_runs_of_zeros():
    wave = np.cos((2 * np.arange(8) + 1) * 7 * np.pi / 16)
    pixels = np.rint(128 + 100 * np.outer(wave, wave)).astype(np.uint8)
    assert ours(pixels, 50) == encoded("JPEG", pixels, quality=50)


@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0), (0,) * 3])
def test_pure_colours_do_not_wrap(colour):
    pixels = np.full((16, 16, 3), colour, np.uint8)
    assert np.abs(decoded(ours(pixels, 100)) - pixels.astype(int)).max() <= 1


def test_noise_pays_for_its_size_as_it_grows():
    pixels, field, job = (
        RNG.integers(0, 256, (900, 900, 3), np.uint8),
        Image("jpeg", quality=100),
        FakeJob(),
    )
    tracemalloc.start()
    try:
        (data,) = field._encode(field._check(pixels), job)
        allocated = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1.5 * 900 * 900 < len(data) < allocated <= job.peak
    assert psnr(decoded(data), decoded(encoded("JPEG", pixels, quality=100))) > 45


def test_a_refusal_to_grow_ends_the_encoding():
    class Refusing(FakeJob):
        def hold(self, nbytes):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jpeg_encoder.encode(RNG.integers(0, 256, (300, 300, 3), np.uint8), 100, Refusing())


@pytest.mark.parametrize(
    "pixels",
    [
        photo()[::2],
        photo()[..., 0],
        photo().astype(np.uint16),
        np.zeros((2, 2, 2), np.uint8),
        photo()[:0],
    ],
)
def test_it_refuses_arrays_that_it_would_misread(pixels):
    with pytest.raises(ValueError, match=r"pixels must be|grey or RGB"):
        jpeg_encoder.encode(pixels, 90, FakeJob())
