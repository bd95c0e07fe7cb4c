"""Our resizer against Pillow's, and each set of vector instructions against the others."""

import random

import numpy as np
import pytest
from PIL import Image as PIL
from PIL import ImageOps

from recstream._fields.image import Image
from recstream._images import kernels
from support.images import encoded, exif_block, opened, store
from support.samples import photo


def cases(count):
    """Noise that does not overshoot, since Pillow clips between its two passes."""
    rng = random.Random(0)
    for number in range(count):
        old, new = ([rng.randint(1, rng.choice([9, 40, 300])) for _ in "hw"] for _ in "on")
        pixels = np.random.default_rng(number).integers(50, 206, (*old, 3), np.uint8)
        yield pixels if number % 3 else pixels[..., 0], tuple(new), rng.randint(1, 8)


def test_it_is_within_one_of_pillows_bicubic_at_any_size_and_orientation():
    for pixels, size, orientation in cases(400):
        data = encoded("PNG", pixels, exif=exif_block(orientation))
        expected = np.asarray(ImageOps.exif_transpose(opened(data)).resize(size[::-1]), int)
        found, _ = store(Image("raw", size=size), data)
        assert np.abs(found - expected).max() <= 1, (pixels.shape, size, orientation)


def test_overshoot_is_clipped():
    edge = np.repeat(np.array([[0, 0, 255, 255]], np.uint8), 9, axis=0)
    found, _ = store(Image("raw", size=(9, 24)), edge)
    assert np.array_equal(found, PIL.fromarray(edge).resize((24, 9)))


@pytest.mark.parametrize("level", [0, 1, 127, 255])
def test_a_flat_image_stays_flat_however_far_it_shrinks(level):
    found, _ = store(Image("raw", size=(2, 3)), np.full((30_000, 40), level, np.uint8))
    assert (found == level).all()


@pytest.mark.parametrize("path", kernels.PATHS[1:])
def test_all_paths_give_the_same_bytes(path):
    def results():
        for pixels, size, orientation in cases(100):
            data = encoded("JPEG", pixels, exif=exif_block(orientation), quality=97)
            for value in data, pixels, photo(0, *size):
                for format in "jpeg", "png":
                    yield store(Image(format, size=size), value)

    fastest = list(results())
    kernels.use(path)
    try:
        assert list(results()) == fastest
    finally:
        kernels.use(kernels.PATHS[0])
