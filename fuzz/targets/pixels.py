"""Resizing, rotating and encoding an image, against Pillow and libjpeg.

An input is a recipe for an image's size, depth and orientation and for a field's options. The
rest of the input is repeated to make the pixels.
"""

import numpy as np
from PIL import ImageOps

from recstream._fields.image import Image
from recstream._images import kernels, png_encoder
from recstream._images.sources import pixels_of
from support import images
from targets import recipes
from targets.recipes import Recipe

_SIDES = [*range(1, 20), 31, 32, 33, 47, 64]
_LONG_SIDES = [*_SIDES, 511, 513, 1025]  # around the kernels' stretch of 512 pixels


def seeds():
    return recipes.random_inputs(60, 80)


def check(data):
    recipe = Recipe(data)
    old, new = ((recipe.one_of(_SIDES), recipe.one_of(_LONG_SIDES)) for _ in range(2))
    old, new = (size[::-1] if recipe.one_in(2) else size for size in (old, new))
    channels, dtype = recipe.one_of([1, 3, 1, 3, 2, 4]), "u2" if recipe.one_in(6) else "u1"
    mode, orientation = recipe.one_of([None, "L", "RGB", "RGBA"]), 1 + recipe.below(8)
    quality, how = 1 + recipe.below(100), recipe.below(4)
    samples = np.frombuffer(recipe.take(2) + recipe.rest(), np.uint8)
    pixels = np.resize(samples, (*old, channels * int(dtype[1]))).view(dtype)
    if how == 0:
        _check_png(pixels, Image("png", size=new, mode=mode))
    elif channels in (1, 3) and dtype == "u1":
        pixels = pixels[..., 0] if channels == 1 else pixels
        if how == 1:
            _check_resizing(pixels, new, orientation)
        elif how == 2:
            _check_jpeg(pixels, quality)
        else:
            _check_planes(pixels, new, orientation, quality, mode)


def _stored(field, value):
    """Every set of vector instructions must produce the same bytes."""
    found = []
    for path in reversed(kernels.PATHS):
        kernels.use(path)
        found.append(images.store(field, value)[0])
    assert all(np.array_equal(each, found[0]) for each in found)
    return found[0]


def _check_png(pixels, field):
    file = png_encoder.encode(pixels)
    assert pixels_of(file).tobytes() == pixels.tobytes()
    theirs = images.decoded(file)
    if pixels.itemsize == 1 or pixels.shape[2] == 1:
        assert np.array_equal(theirs.ravel(), pixels.ravel())
    elif pixels.shape[2] > 2:  # Pillow keeps only the high byte of 16-bit colour
        assert np.array_equal(theirs, pixels >> 8)
    converted = _stored(field, file)
    assert images.decoded(converted).shape[:2] == field.size
    assert converted == images.store(field, pixels)[0] or converted == file


def _check_resizing(pixels, size, orientation):
    _stored(Image("raw", size=size), pixels)
    # Pillow clips between its two passes, so the comparison needs pixels that cannot overshoot.
    file = images.encoded("PNG", pixels // 2 + 64, exif=images.exif_block(orientation))
    expected = np.asarray(ImageOps.exif_transpose(images.opened(file)).resize(size[::-1]), int)
    assert np.abs(_stored(Image("raw", size=size), file) - expected).max() <= 1


def _check_jpeg(pixels, quality):
    """The error may not be much larger than that of libjpeg's own encoder."""
    file = _stored(Image("jpeg", quality=quality), pixels)
    assert images.is_plain_jpeg(file)
    assert images.decoded_by_libjpeg(file).shape[:2] == pixels.shape[:2]
    theirs = images.encoded("JPEG", pixels, quality=quality, subsampling=2)
    errors = [images.distance(images.decoded(each), pixels) for each in (file, theirs)]
    # At a low quality, rounding one coefficient the other way changes a small image too much.
    assert quality < 75 or min(pixels.shape[:2]) < 16 or errors[0] <= 1.25 * errors[1] + 2, errors


def _check_planes(pixels, size, orientation, quality, mode):
    """A JPEG is shrunk while it is decoded, and its planes are resized separately."""
    options = {"quality": quality, "subsampling": quality % 3}
    file = images.encoded("JPEG", pixels, exif=images.exif_block(orientation), **options)
    assert _stored(Image("raw", size=size, mode=mode), file).shape[:2] == size
    resized = _stored(Image("jpeg", size=size, quality=101 - quality), file)
    assert images.decoded_by_libjpeg(resized).shape[:2] == size
