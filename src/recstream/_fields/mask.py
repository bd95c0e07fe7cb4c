"""Segmentation masks: a class's index for each pixel of an image."""

from __future__ import annotations

import mmap
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.containers import array_of
from recstream._failures import BadValue
from recstream._fields.base import Column, ImageForm, Traits, image_name
from recstream._fields.image import ImageLike
from recstream._images import png_encoder
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._images.picture import Pixels, check_size
from recstream._images.png_decoder import Png
from recstream._images.sources import ImageInput, PixelInput, input_of, is_pil_image
from recstream._message import Misfit
from recstream._wording import preview
from recstream.errors import SchemaError

_LARGEST_INDEX = 0xFFFF


class Mask(ImageLike):
    """Class indexes from 0 to 65,535, in the upright pixels of the `rs.Image` field `image`.

    It takes a two-dimensional array, a PIL image, or the bytes or the path of a grey or palette
    PNG. It is resized with its image, by nearest neighbour, and stored as a grey PNG: of 16 bits
    if it came as such or needs them, and else of 8.
    """

    def __init__(self, *, image: str) -> None:
        self._follows = image_name(image)

    @property
    def image(self) -> str:
        """The name of the image's field."""
        return str(self._follows)

    def __repr__(self) -> str:
        return f"rs.Mask(image={self._follows!r})"

    def _spec(self) -> dict[str, Any]:
        return {"type": "Mask", "image": self._follows}

    def _fit(self, traits: Traits) -> Mask:
        if not traits.ragged_lists:
            raise SchemaError(Misfit("this format cannot hold a PNG", "use HDF5, or an rs.Array"))
        return self

    def _columns(self, name: str) -> list[Column]:
        return [
            Column(name, "bytes", image=ImageForm(channels=1, suffix="png"), lies_on=self._follows)
        ]

    def _check(self, value: Any) -> ImageInput:
        is_data = isinstance(value, memoryview) and value.ndim == 1
        if is_data or isinstance(value, (str, os.PathLike, bytes, bytearray, mmap.mmap)):
            return input_of(value)
        if is_pil_image(value) and value.format not in (None, "PNG", "GIF", "BMP", "TIFF"):
            raise _lossy(value.format)
        return PixelInput(_indexes(array_of(value), value)[..., None])

    def _encode(self, checked: ImageInput, job: Job) -> list[bytes]:
        picture, geometry = checked.open(job), job.geometry
        header = picture.header
        if header.format not in (None, "PNG"):
            raise _lossy(header.format)
        if (header.height, header.width) != geometry.upright:
            raise BadValue(
                f"the mask is {header.height}x{header.width}, and its image "
                f"{'x'.join(map(str, geometry.upright))} when upright; give one of that size"
            )
        height, width = geometry.stored
        row_size = width * header.depth // 8
        resizing = (height + header.height) * row_size + 8 * (height + width)
        cost = picture.decode_cost(1) + resizing + png_encoder.encode_cost(height, row_size)
        job.hold(cost)
        indexes = picture.indexes() if isinstance(picture, Png) else picture.decode(job, 1, False)
        if geometry.resized:
            indexes = _nearest(indexes, geometry.stored)
        encoded = png_encoder.encode(np.ascontiguousarray(indexes))
        job.release(cost)
        return [encoded]


def _indexes(array: NDArray[Any], given: Any) -> Pixels:
    """As uint8, or as uint16 if it is that or needs it."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 or array.dtype.kind not in "biu":
        raise BadValue(
            f"expected integers of shape (height, width), or a PNG, got {preview(given)}; "
            "turn colours or scores into class indexes"
        )
    check_size(*array.shape)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return array
    low, high = int(array.min()), int(array.max())
    if low < 0 or high > _LARGEST_INDEX:
        raise BadValue(
            f"its indexes range from {low} to {high}, outside 0 to {_LARGEST_INDEX:,}; "
            "renumber them, as with 255 for pixels to ignore"
        )
    return array.astype(np.uint8 if high <= 0xFF else np.uint16)


def _lossy(format: str | None) -> BadValue:
    return BadValue(f"a {format} may not keep class indexes; give a grey or palette PNG")


def _nearest(indexes: Pixels, size: Size) -> Pixels:
    """Each new pixel is the old one under its centre."""
    for axis, length in enumerate(size):
        places = np.arange(length, dtype=np.int64)  # the products below can pass 32 bits
        centres = (2 * places + 1) * indexes.shape[axis] // (2 * length)
        indexes = indexes.take(centres, axis)
    return indexes
