"""Converts the data read from a dataset to a column of a batch."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from recstream._fields.base import Column
from recstream._formats.batches import as_values
from recstream._formats.hdf5.protocol import ENDS_AT_NUL

_OBJECT_SIZE = 64  # roughly, of a Python value and its place in a record

Finish = Callable[[Any], Any]  # raises `ValueError` for a value that does not fit its column


def holds(shown: Column, wanted: Column) -> bool:
    """Whether a dataset that appears as `shown` can be read as the column `wanted`."""
    if wanted.sequence:
        wanted = replace(wanted, shape=(None, *wanted.shape))
    forms = [(wanted.dtype, wanted.shape)]
    if forms == [("bytes", ())]:
        forms.append(("uint8", (None,)))
    return (shown.dtype, shown.shape) in forms


def memory_for(values: Any) -> int:
    """Estimates the bytes that a column occupies once it is split into records."""
    if isinstance(values, np.ndarray):
        return int(values.nbytes + _OBJECT_SIZE * len(values))
    size_of = _SIZES.get(type(values[0])) if values else None
    return _OBJECT_SIZE * len(values) + (sum(map(size_of, values)) if size_of else 0)


_SIZES: dict[type, Callable[[Any], int]] = {
    bytes: len,
    str: len,
    np.ndarray: attrgetter("nbytes"),
    list: memory_for,
}


def unpack(packed: Any, column: Column, count: int) -> Any:
    """Unpacks the child's reply: an array, or variable-length items and their lengths."""
    if not isinstance(packed, tuple):
        finish = for_array(column, packed.dtype, ())
        return finish(packed) if finish else packed
    flat, lengths = packed
    edges = pairwise([0, *lengths.cumsum().tolist()])
    if column.is_blob:
        data = flat.data
        items = _decoded([data[start:stop].tobytes() for start, stop in edges], column)
        return _nested(column, items, count) if column.shape else items
    items = [flat[start:stop] for start, stop in edges]
    finish = for_items(column, flat.dtype)
    return finish(items) if finish else items


def for_array(column: Column, stored: np.dtype[Any], members: tuple[str, ...]) -> Finish | None:
    """Returns the conversion for fixed-size rows, or None if they need none."""
    if members or column.is_blob or not _is_ready(np.empty(0, stored).dtype):
        return partial(_from_array, column, members)
    return None


def for_items(column: Column, element: np.dtype[Any]) -> Finish | None:
    """Returns the conversion, if any, for a list of variable-length arrays, `bytes` or `str`."""
    if column.is_blob:
        return partial(_nested, column) if column.shape else None
    if column.sequence or column.fixed_shape or not _is_ready(element):
        return partial(_ragged, column)
    return None


def _from_array(column: Column, members: tuple[str, ...], rows: Any) -> Any:
    for member in members:
        rows = rows[member]
    if column.is_blob:
        items = rows.ravel().tolist()
        if ENDS_AT_NUL in (rows.dtype.metadata or ()):
            items = [item.partition(b"\0")[0] for item in items]
        items = _decoded(items, column)
        return _nested(column, items, len(rows)) if column.shape else items
    return _ready(rows)


def _ragged(column: Column, items: list[Any]) -> list[Any]:
    step = math.prod(column.fixed_shape)
    if any(len(item) % step for item in items):
        raise ValueError(f"its length does not fit the shape {column.shape}")
    rows = [_ready(item).reshape(-1, *column.fixed_shape) for item in items]
    return list(map(as_values, rows)) if column.sequence else rows


def _decoded(items: list[bytes], column: Column) -> list[Any]:
    try:
        return [item.decode() for item in items] if column.dtype == "str" else items
    except UnicodeDecodeError:
        raise ValueError("its text is not UTF-8") from None


def _nested(column: Column, items: list[Any], rows: int = -1) -> list[Any]:
    nested: list[Any] = np.array(items, object).reshape(rows, *column.fixed_shape).tolist()
    return nested


def _is_ready(dtype: np.dtype[Any]) -> bool:
    return dtype.isnative and dtype.kind != "b"


def _ready(array: Any) -> Any:
    """Returns a native, contiguous array. Bools are normalised, as NumPy needs them 0 or 1."""
    if array.dtype == bool:
        return array.view(np.uint8) != 0
    if array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")
