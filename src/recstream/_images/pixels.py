"""The less common pixel operations. Each is a few NumPy or Pillow calls that release the GIL."""

from __future__ import annotations

import numpy as np

from recstream._images.geometry import Size
from recstream._images.picture import Pixels

_LUMA_WEIGHTS = (19595, 38470, 7471)  # ITU-R BT.601, in 65,536ths


def turn_upright(pixels: Pixels, orientation: int) -> Pixels:
    """A view of `pixels` with an EXIF orientation undone."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels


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
    """Converts inverted CMYK, in which 255 means no ink, to RGB. Needs five bytes per pixel."""
    out = np.empty((*light.shape[:2], 3), np.uint8)
    product = np.empty(light.shape[:2], np.uint16)
    for channel in range(3):
        np.multiply(light[..., channel], light[..., 3], out=product, dtype=np.uint16)
        product += 127
        product //= 255
        out[..., channel] = product
    return out


def to_grey(pixels: Pixels) -> Pixels:
    total = np.full(pixels.shape[:2], 1 << 15, np.uint32)
    for channel, weight in enumerate(_LUMA_WEIGHTS):
        total += np.multiply(pixels[..., channel], weight, dtype=np.uint32)
    total >>= 16
    return total.astype(pixels.dtype)[..., None]


def to_8_bits(pixels: Pixels) -> Pixels:
    scaled: Pixels = np.minimum(pixels, 0xFFFF - 128)  # leaves room to round
    scaled += 128
    scaled //= 257
    return scaled.astype(np.uint8)


def widened(pixels: Pixels, channels: int) -> Pixels:
    """Converts pixels with fewer channels to RGB or RGBA."""
    given = pixels.shape[2]
    out = np.empty((*pixels.shape[:2], channels), pixels.dtype)
    for channel in range(3):
        out[..., channel] = pixels[..., channel if given == 3 else 0]
    if channels == 4:
        out[..., 3] = pixels[..., 1] if given == 2 else np.iinfo(out.dtype).max
    return out


def resized_by_pillow(pixels: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    """Resizes pixels that have alpha or 16 bits. `extent` is the (height, width) to sample."""
    if pixels.itemsize == 2:
        return _resize_16_bits(pixels, extent, size)
    return _resample(np.ascontiguousarray(pixels), extent, size)


def _resample(samples: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    from PIL import Image

    image = Image.fromarray(samples)
    box = (0, 0, extent[1], extent[0])
    return np.asarray(image.resize((size[1], size[0]), Image.Resampling.BICUBIC, box))


def _resize_16_bits(pixels: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    """Pillow has no 16-bit colour mode, so each channel is resized separately, as floats."""
    channels = pixels.shape[2]
    out = np.empty((*size, channels), np.uint16)
    alpha = None
    for channel in reversed(range(channels)):
        plane = pixels[..., channel].astype(np.float32, order="C")
        if alpha is not None:  # premultiply, so that invisible colours do not bleed
            plane *= pixels[..., -1]
        plane = _resample(plane, extent, size)
        if alpha is not None:
            plane = (plane / alpha).astype(np.float32, copy=False)
        elif channels in (2, 4):
            alpha = np.maximum(plane, 0.5)
        out[..., channel] = np.rint(np.clip(plane, 0, 0xFFFF))
    return out
