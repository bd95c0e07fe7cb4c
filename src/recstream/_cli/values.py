"""Summarises a value of any size for `head`, both as short text and as JSON data."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal

from recstream._cli.brevity import first_items, first_words
from recstream._fields.base import Column
from recstream._reader.guesses import image_header

_MOST_VALUES = 8
_MOST_ITEMS = 3
_MOST_CHARACTERS = 60
_MOST_OF_A_CODE = 24  # characters shown of a long value with no spaces, such as a digest
_UNDECLARED = Column("", "bytes")


class Preview(NamedTuple):
    text: str
    data: Any


def preview(value: Any, column: Column | None = None) -> Preview:
    column = column or _UNDECLARED
    if isinstance(value, list):
        return _list(value, column)
    if header := image_header(value):
        text = f"{header.format} image, {header.height}x{header.width} {header.mode}"
        return Preview(f"{text}, {decimal(len(value))}", {**header._asdict(), "size": len(value)})
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, bytes) and column.image and column.image.raw:
        return Preview(f"raw pixels, {decimal(len(value))}", {"format": "raw", "size": len(value)})
    if isinstance(value, (bytes, str)):
        return _blob(value)
    if column.labels:
        name = column.class_name(value)
        text = "no such class" if name is None else name
        return Preview(f"{value} ({text})", {"id": value, "name": name})
    is_narrow = isinstance(value, float) and column.dtype in ("float16", "float32")
    return Preview(str(np.float32(value) if is_narrow else value), _for_json(value))


def _list(values: list[Any], column: Column) -> Preview:
    first = [preview(value, column) for value in values[:_MOST_ITEMS]]
    text = first_items([each.text for each in first], len(values), "; ")
    data = {"length": len(values), "first": [each.data for each in first]}
    return Preview(f"list of {len(values):,} [{text}]", data)


def _array(array: NDArray[Any]) -> Preview:
    first = array.flat[:_MOST_VALUES]
    text = first_items(list(map(_item, first)), array.size)
    data = {
        "dtype": str(array.dtype),
        "shape": array.shape,
        "first": list(map(_for_json, first.tolist())),
    }
    return Preview(f"{array.dtype} {array.shape} [{text}]", data)


def _blob(value: bytes | str) -> Preview:
    start, whole = value[:_MOST_CHARACTERS], len(value) <= _MOST_CHARACTERS
    if isinstance(start, str):
        if whole:
            return Preview(repr(start), start)
        text = f"{_opening(start)!r}... {len(value):,} characters"
        return Preview(text, {"length": len(value), "start": start})
    shown = start[:16]
    if start.isascii() and start.decode().isprintable():
        shown = start if whole else _opening(start.decode()).encode()
    text = repr(shown) + ("" if len(shown) == len(value) else f"... {decimal(len(value))}")
    return Preview(text, {"size": len(value), "start": start.decode("utf-8", "backslashreplace")})


def _opening(start: str) -> str:
    """Returns the part to show of a long text that begins with `start`."""
    is_a_code = start.isascii() and " " not in start
    return first_words(start, _MOST_OF_A_CODE if is_a_code else len(start) - 1)


def _item(value: Any) -> str:
    """Formats an array item. A float gets four digits, or all its integer digits if it has more."""
    if isinstance(value, np.floating):
        number = float(value)
        return f"{number:.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"
    return str(value)[:_MOST_CHARACTERS]


def _for_json(value: Any) -> Any:
    """Returns a number as it is, or as text if JSON cannot hold it: NaN, infinity or odd types."""
    is_plain = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)[:_MOST_CHARACTERS]
