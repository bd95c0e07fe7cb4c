"""How `head` shows a value of any size: in a few words, and as the same facts for JSON."""

from __future__ import annotations

import io
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from recstream.convert._running.keys import Key

_MOST_VALUES = 8
_MOST_ITEMS = 3
_MOST_CHARACTERS = 60
# Formats whose first bytes other data does not have by chance.
_IMAGE_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
_HEADER_SIZE = 1 << 20  # a JPEG's size may come after its thumbnails and colour profile


class Preview(NamedTuple):
    text: str
    data: Any


class ImageHeader(NamedTuple):
    format: str
    height: int
    width: int
    mode: str


def preview(value: Any, key: Key) -> Preview:
    if isinstance(value, list):
        return _list(value, key)
    if header := image_header(value):
        text = f"{header.format} image, {header.height}x{header.width} {header.mode}"
        return Preview(f"{text}, {decimal(len(value))}", {**header._asdict(), "size": len(value)})
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, bytes) and key.image and key.image.format == "raw":
        return Preview(f"raw pixels, {decimal(len(value))}", {"format": "raw", "size": len(value)})
    if isinstance(value, (bytes, str)):
        return _blob(value)
    if key.classes:
        name = next((name for name, number in key.classes.items() if number == value), None)
        text = "no such class" if name is None else name
        return Preview(f"{value} ({text})", {"id": value, "name": name})
    is_narrow = isinstance(value, float) and key.dtype in ("float16", "float32")
    return Preview(str(np.float32(value) if is_narrow else value), _for_json(value))


def image_header(value: Any) -> ImageHeader | None:
    """None unless `value` is the bytes of an image, perhaps as HDF5's vector of uint8."""
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == np.uint8
    if not (is_vector or isinstance(value, bytes)):
        return None
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(bytes(value[:_HEADER_SIZE])), "r", _IMAGE_FORMATS) as image:
                format = "JPEG" if image.format == "MPO" else str(image.format)
                return ImageHeader(format, image.height, image.width, image.mode)
    except Exception:  # Pillow's parsers raise many kinds, and the bytes may be anything
        return None


def _list(values: list[Any], key: Key) -> Preview:
    first = [preview(value, key) for value in values[:_MOST_ITEMS]]
    text = _bracketed([each.text for each in first], len(values), "; ")
    data = {"length": len(values), "first": [each.data for each in first]}
    return Preview(f"list of {len(values):,} {text}", data)


def _array(array: NDArray[Any]) -> Preview:
    first = array.flat[:_MOST_VALUES]
    text = _bracketed([str(value)[:_MOST_CHARACTERS] for value in first], array.size, ", ")
    data = {
        "dtype": str(array.dtype),
        "shape": array.shape,
        "first": list(map(_for_json, first.tolist())),
    }
    return Preview(f"{array.dtype} {array.shape} {text}", data)


def _blob(value: bytes | str) -> Preview:
    start, whole = value[:_MOST_CHARACTERS], len(value) <= _MOST_CHARACTERS
    if isinstance(start, str):
        if whole:
            return Preview(repr(start), start)
        text = f"{start!r}... {len(value):,} characters"
        return Preview(text, {"length": len(value), "start": start})
    shown = start if start.isascii() and start.decode().isprintable() else start[:16]
    text = repr(shown) + ("" if len(shown) == len(value) else f"... {decimal(len(value))}")
    return Preview(text, {"size": len(value), "start": start.decode("utf-8", "backslashreplace")})


def _bracketed(first: list[str], count: int, separator: str) -> str:
    return f"[{separator.join(first + ['...'] * (count > len(first)))}]"


def _for_json(value: Any) -> Any:
    """JSON has no NaN or infinity, and other tools' files can hold stranger things."""
    is_plain = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)[:_MOST_CHARACTERS]
