"""Finds the images in records, and decodes them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._fields.image import Image, sibling
from recstream._fields.mask import Mask
from recstream._fields.specs import innermost
from recstream._images.formats import PREFIX_SIZE, identify, open_encoded
from recstream._images.store import CHANNELS

SAMPLE_SIZE = 16
# Formats whose first bytes other data does not have by chance.
_EVIDENT = ("JPEG", "PNG", "GIF", "WebP")
_IMAGE_KEY = re.compile(r"(.*/)?image/(.*/)?encoded")
_LONGEST_DIGEST = 64  # among millions of these, one does start as a JPEG


@dataclass(frozen=True)
class ImageKeys:
    encoded: list[str]
    raw: dict[str, Image]
    declared: frozenset[str]  # in any other key, an empty value means that there is no image

    @classmethod
    def find(cls, schema: dict[str, Any], sample: Iterable[dict[str, Any]]) -> ImageKeys:
        """The declared images, and the bytes that hold an image in some record of `sample`."""
        fields = {key: innermost(field) for key, field in schema.items()}
        images = {key: field for key, field in fields.items() if isinstance(field, Image)}
        raw = {key: image for key, image in images.items() if image.format == "raw"}
        masks = {key for key, field in fields.items() if isinstance(field, Mask)}
        seen = {
            key
            for record in sample
            for key, value in record.items()
            if any(map(_is_image, _blobs(value)))
        }
        declared = frozenset(images.keys() | masks)
        return cls(sorted((declared | seen) - raw.keys()), raw, declared)

    def widened(self, record: dict[str, Any]) -> ImageKeys:
        """Also the keys that hold an image in `record`, or that by their name should."""
        more = [
            key
            for key, value in record.items()
            if (blobs := _blobs(value))
            and key not in self.encoded
            and key not in self.raw
            and (
                _is_named_as_image(record, key)
                or any(len(blob) > _LONGEST_DIGEST and _is_image(blob) for blob in blobs)
            )
        ]
        return replace(self, encoded=self.encoded + more) if more else self

    def decode(self, record: dict[str, Any]) -> dict[str, Any]:
        """Changes `record`. Raises `BadValue`."""
        for key in self.encoded:
            try:
                _change(record, key, _decoded if key in self.declared else _decoded_unless_empty)
            except BadValue as problem:
                problem.field = key
                raise
        for key, image in self.raw.items():
            _shape_raw(record, key, image)
        return record


def _change(record: dict[str, Any], key: str, change: Callable[[Any], Any]) -> None:
    if (value := record.get(key)) is not None:
        record[key] = list(map(change, value)) if isinstance(value, list) else change(value)


def _blobs(value: Any) -> list[Any]:
    return list(filter(_is_blob, value if isinstance(value, list) else [value]))


def _is_image(blob: Any) -> bool:
    try:
        return identify(bytes(blob[:PREFIX_SIZE])) in _EVIDENT
    except BadValue:
        return False


def _is_named_as_image(record: dict[str, Any], key: str) -> bool:
    """TF-Slim also keeps raw pixels under such a key, and says so beside it."""
    if not _IMAGE_KEY.fullmatch(key):
        return False
    format = record.get(sibling(key, "format"))
    return not (isinstance(format, (str, bytes)) and format.lower() in ("raw", b"raw"))


def _is_blob(value: Any) -> bool:
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == np.uint8
    return is_vector or isinstance(value, bytes)


def _decoded_unless_empty(data: Any) -> Any:
    return data if _is_blob(data) and not len(data) else _decoded(data)


def _decoded(data: Any) -> NDArray[Any]:
    if not _is_blob(data):
        raise BadValue("it holds images in other records, but none in this one")
    pixels = open_encoded(bytes(data)).decode()
    return np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels, order="C")


def _shape_raw(record: dict[str, Any], key: str, image: Image) -> None:
    """TFRecord has raw pixels as bytes. They stay flat if nothing stored gives their size."""
    sides = (np.ravel(record.get(sibling(key, side), ())) for side in ("height", "width"))
    sizes = zip(*sides, strict=True) if image.describe else None

    def shaped(data: Any) -> Any:
        size = next(sizes) if sizes else image.size
        if not isinstance(data, bytes):
            return data
        pixels = np.frombuffer(data, np.uint8).copy()
        if size is None:
            return pixels
        pixels = pixels.reshape(*size, CHANNELS[image.mode] if image.mode else -1)
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels

    _change(record, key, shaped)
