"""Segmentation masks, which hold a class index for each pixel of an image."""

from __future__ import annotations

import io
import mmap
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.containers import array_of
from recstream._failures import BadValue
from recstream._fields.base import Column, ImageForm, Traits, image_name
from recstream._fields.image import ImageLike
from recstream._fields.outline import Outline
from recstream._images import pillow, png_encoder
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._images.picture import Picture, Pixels, check_size
from recstream._images.png_decoder import Png
from recstream._images.sources import (
    ImageInput,
    PathInput,
    PixelInput,
    input_of,
    is_pil_image,
    open_encoded,
)
from recstream._message import Misfit
from recstream._wording import preview
from recstream.errors import SchemaError

_LARGEST_INDEX = 0xFFFF
_LOSSLESS = ("PNG", "GIF", "BMP", "TIFF")


class Mask(ImageLike):
    """A field that holds a segmentation mask: a class index for each pixel of an image.

    A value is an integer array of shape `(height, width)`, a PIL image, or the bytes or path of
    a grey or palette PNG. Indexes range from 0 to 65,535. The mask must have the size of the
    upright image, before any resizing.

    The mask is resized with its image, by nearest neighbour, and stored as a grey PNG. The PNG
    has 16 bits if the mask was given with 16 bits or has an index above 255, and otherwise 8.

    Args:
        image: The name of the `rs.Image` field that the mask belongs to.

    Raises:
        SchemaError: `image` is not a string.

    Example:
        A schema, and a record that gives two paths:

            schema = {"image": rs.Image(max_side=512), "mask": rs.Mask(image="image")}
            record = {"image": "cat.png", "mask": "cat-mask.png"}
    """

    def __init__(self, *, image: str) -> None:
        self._follows = image_name(image)

    @property
    def image(self) -> str:
        """The name of the `rs.Image` field that the mask belongs to."""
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
        return mask_input(value)

    def _encode(self, checked: ImageInput, job: Job) -> list[bytes]:
        return [stored_mask(checked, job)]


def mask_input(value: Any) -> ImageInput:
    is_data = isinstance(value, memoryview) and value.ndim == 1
    if is_data or isinstance(value, (str, os.PathLike, bytes, bytearray, mmap.mmap)):
        return input_of(value)
    if is_pil_image(value) and value.format not in (None, *_LOSSLESS):
        raise _lossy(value.format)
    return PixelInput(_indexes(array_of(value), value)[..., None])


def stored_mask(given: ImageInput | Outline, job: Job, is_binary: bool = False) -> bytes:
    """Encodes a mask as a PNG of the image's stored size. `is_binary` turns nonzero values to 1."""
    geometry = job.geometry
    if isinstance(given, Outline):
        size, depth = given.size or geometry.upright, 8
        cost = size[0] * size[1] + given.weight
    else:
        picture = _opened(given, job)
        size, depth = (picture.header.height, picture.header.width), picture.header.depth
        cost = picture.decode_cost(1)
    if size != geometry.upright and not (isinstance(given, Outline) and given.is_placed):
        raise BadValue(
            f"the mask is {size[0]}x{size[1]}, but its image is "
            f"{'x'.join(map(str, geometry.upright))} when upright; give a mask of that size"
        )
    height, width = geometry.stored
    row_size = width * depth // 8
    cost += height * (max(size) * depth // 8 + 2 * row_size) + 8 * (height + width)
    cost += png_encoder.encode_cost(height, row_size)
    job.hold(cost)
    indexes = given.pixels(size) if isinstance(given, Outline) else _decoded(picture, job)
    if indexes.shape[:2] != geometry.stored:
        indexes = _nearest(indexes, geometry.stored)
    if is_binary and not isinstance(given, Outline):
        indexes = (indexes != 0).view(np.uint8)
    encoded = png_encoder.encode(np.ascontiguousarray(indexes))
    job.release(cost)
    return encoded


def indexes_in(file: Any) -> Pixels:
    """Reads the indexes in a PNG, GIF, BMP or TIFF mask file. Raises `BadValue`.

    The memory is not charged to the writer's memory budget.
    """
    data = PathInput(file).read(Job(), True)
    picture = open_encoded(data)
    if picture.header.format == "PNG":
        return _decoded(picture, Job())
    if picture.header.format not in _LOSSLESS:
        raise _lossy(picture.header.format)
    from PIL import Image

    with Image.open(io.BytesIO(data)) as image:
        pillow.load(image)
        pixels = np.asarray(image)
    indexes = _indexes(pixels, pixels)
    return indexes.astype(indexes.dtype.newbyteorder("="))[..., None]


def _opened(given: ImageInput, job: Job) -> Picture:
    picture = given.open(job)
    if picture.header.format not in (None, "PNG"):
        raise _lossy(picture.header.format)
    return picture


def _decoded(picture: Picture, job: Job) -> Pixels:
    return picture.indexes() if isinstance(picture, Png) else picture.decode(job, 1, False)


def _indexes(array: NDArray[Any], given: Any) -> Pixels:
    """Validates class indexes. Returns uint16 if they were uint16 or exceed 255, else uint8."""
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
            "renumber them, for example with 255 for pixels to ignore"
        )
    return array.astype(np.uint8 if high <= 0xFF else np.uint16)


def _lossy(format: str | None) -> BadValue:
    return BadValue(f"a {format} may not preserve class indexes; give a grey or palette PNG")


def _nearest(indexes: Pixels, size: Size) -> Pixels:
    """Resizes by nearest neighbour: each new pixel takes the old pixel under its centre."""
    for axis, length in enumerate(size):
        places = np.arange(length, dtype=np.int64)  # the products below can exceed 32 bits
        centres = (2 * places + 1) * indexes.shape[axis] // (2 * length)
        indexes = indexes.take(centres, axis)
    return indexes
