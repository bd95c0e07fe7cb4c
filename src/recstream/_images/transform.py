"""Changes to decoded pixels. Each is a few NumPy or Pillow calls that release the GIL."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._images.geometry import Geometry, Size, shrunk
from recstream._images.picture import Header, Pixels

_LUMA_WEIGHTS = (19595, 38470, 7471)  # ITU-R BT.601, in 65,536ths


def transform(
    pixels: Pixels, header: Header, shrink: int, geometry: Geometry, channels: int, depth: int
) -> Pixels:
    """Decoded pixels as they are to be stored, C-contiguous. May return `pixels` itself.

    Steps that lessen the data come first, and those that add to it last.
    """
    untouched = pixels.shape == (*geometry.stored, channels) and geometry.orientation == 1
    if untouched and shrink == 1 and pixels.itemsize * 8 == depth:
        return packed(pixels)
    if has_alpha(pixels.shape[2]) and not has_alpha(channels):
        pixels = pixels[..., :-1]
    if has_colour(pixels.shape[2]) and not has_colour(channels):
        pixels = _to_grey(pixels)
    if pixels.itemsize * 8 > depth:
        pixels = _to_8_bits(pixels)
    if geometry.resized:
        # A shrunk image's last row and column may stand for less than a whole pixel.
        extent = header.height / shrink, header.width / shrink
        resize = _resize_8_bits if depth == 8 else _resize_16_bits
        pixels = resize(pixels, extent, geometry.before_turning)
    pixels = turn_upright(pixels, geometry.orientation)
    return _widen(pixels, channels) if pixels.shape[2] < channels else packed(pixels)


def transform_cost(
    header: Header, shrink: int, geometry: Geometry, channels: int, depth: int
) -> int:
    """The most bytes that `transform` needs, its result included."""
    height, width = shrunk((header.height, header.width), shrink)
    new_height, new_width = geometry.before_turning
    before, after = height * width, new_height * new_width
    cost = after * channels * depth // 8
    if has_colour(header.channels) and not has_colour(channels):
        cost += before * 10
    if header.depth > depth:
        cost += before * channels * 3
    if geometry.resized:
        # Pillow keeps up to four bytes a pixel, resizes one axis at a time, and tabulates weights.
        copies = 1 if channels == 1 and depth == 8 else 12 if has_alpha(channels) else 8
        between = max(height * new_width, new_height * width)
        cost += before * copies + between * 4 + after * (16 if depth == 8 else 28)
        cost += 64 * (height + width + new_height + new_width)
    return cost


def has_alpha(channels: int) -> bool:
    return channels % 2 == 0


def has_colour(channels: int) -> bool:
    return channels >= 3


def turn_upright(pixels: Pixels, orientation: int) -> Pixels:
    """A view of `pixels` with an EXIF orientation undone."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels


def packed(pixels: Pixels) -> Pixels:
    """`pixels`, C-contiguous."""
    return pixels if pixels.flags.c_contiguous else copy_as(pixels, pixels.dtype)


def squeezed(pixels: Pixels) -> NDArray[Any]:
    """A view in which grey pixels have no axis of channels."""
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def copy_as(pixels: Pixels, dtype: np.dtype[np.generic]) -> Pixels:
    """A C-contiguous copy, cast without checks."""
    if pixels.flags.c_contiguous or pixels[0].flags.c_contiguous:
        return pixels.astype(dtype, "C")
    # NumPy would run its inner loop over the few channels, which is several times slower.
    out = np.empty(pixels.shape, dtype)
    for channel in range(pixels.shape[2]):
        out[..., channel] = pixels[..., channel]
    return out


def cmyk_to_rgb(light: Pixels) -> Pixels:
    """RGB from inverted CMYK, in which 255 is no ink. Needs five bytes a pixel."""
    out = np.empty((*light.shape[:2], 3), np.uint8)
    product = np.empty(light.shape[:2], np.uint16)
    for channel in range(3):
        np.multiply(light[..., channel], light[..., 3], out=product, dtype=np.uint16)
        product += 127
        product //= 255
        out[..., channel] = product
    return out


def _to_grey(pixels: Pixels) -> Pixels:
    total = np.full(pixels.shape[:2], 1 << 15, np.uint32)
    for channel, weight in enumerate(_LUMA_WEIGHTS):
        total += np.multiply(pixels[..., channel], weight, dtype=np.uint32)
    total >>= 16
    return total.astype(pixels.dtype)[..., None]


def _to_8_bits(pixels: Pixels) -> Pixels:
    scaled: Pixels = np.minimum(pixels, 0xFFFF - 128)  # leaves room to round
    scaled += 128
    scaled //= 257
    return scaled.astype(np.uint8)


def _widen(pixels: Pixels, channels: int) -> Pixels:
    """RGB or RGBA from fewer channels."""
    out = np.empty((*pixels.shape[:2], channels), pixels.dtype)
    for channel in range(3):
        out[..., channel] = pixels[..., channel if has_colour(pixels.shape[2]) else 0]
    if has_alpha(channels):
        out[..., 3] = pixels[..., -1] if has_alpha(pixels.shape[2]) else np.iinfo(out.dtype).max
    return out


def _resample(samples: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    from PIL import Image

    image = Image.fromarray(samples)
    box = (0, 0, extent[1], extent[0])
    return np.asarray(image.resize((size[1], size[0]), Image.Resampling.BICUBIC, box))


def _resize_8_bits(pixels: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    return _resample(squeezed(packed(pixels)), extent, size).reshape(*size, -1)


def _resize_16_bits(pixels: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    """Pillow has no 16-bit colour, so each channel goes through it as floats."""
    channels = pixels.shape[2]
    out = np.empty((*size, channels), np.uint16)
    alpha = None
    for channel in reversed(range(channels)):
        plane = pixels[..., channel].astype(np.float32, order="C")
        if alpha is not None:  # weighted, so that invisible colour does not bleed
            plane *= pixels[..., -1]
        plane = _resample(plane, extent, size)
        if alpha is not None:
            plane = (plane / alpha).astype(np.float32, copy=False)
        elif has_alpha(channels):
            alpha = np.maximum(plane, 0.5)
        out[..., channel] = np.rint(np.clip(plane, 0, 0xFFFF))
    return out
