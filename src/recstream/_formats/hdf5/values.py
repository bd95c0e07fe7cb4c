"""Turns what the child process sends for a column into each record's value."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from recstream._fields.base import Column

_OBJECT_SIZE = 64  # roughly, of a Python value and its place in a record


def holds(shown: Column, wanted: Column) -> bool:
    """Whether a dataset that shows the one column can be read as the other."""
    if wanted.sequence:
        wanted = replace(wanted, shape=(None, *wanted.shape))
    forms = [(wanted.dtype, wanted.shape)]
    if forms == [("bytes", ())]:
        forms.append(("uint8", (None,)))
    return (shown.dtype, shown.shape) in forms


def memory_for(packed: Any) -> int:
    """About the bytes that its values will occupy."""
    if isinstance(packed, tuple):
        return int(packed[0].nbytes + _OBJECT_SIZE * len(packed[1]))
    return int(packed.nbytes + _OBJECT_SIZE * len(packed))


def unpack(packed: Any, column: Column, count: int) -> list[Any]:
    """Raises `ValueError` for an item that is no value of that column."""
    if column.dtype in ("bytes", "str"):
        return _blobs(packed, column, count)
    if not isinstance(packed, tuple):
        packed = _valid(packed)
        return packed.tolist() if packed.ndim == 1 else list(packed)
    flat, lengths = packed
    step = math.prod(column.fixed_shape)
    if (lengths % step).any():
        raise ValueError(f"its length does not fit the shape {column.shape}")
    steps = _valid(flat).reshape(-1, *column.fixed_shape)
    if column.sequence:
        steps = steps.tolist() if steps.ndim == 1 else list(steps)
    return _split(steps, lengths // step)


def _blobs(packed: Any, column: Column, count: int) -> list[Any]:
    if isinstance(packed, tuple):
        items = [item.tobytes() for item in _split(packed[0].data, packed[1])]
    else:
        items = packed.ravel().tolist()
    if column.dtype == "str":
        try:
            items = [item.decode() for item in items]
        except UnicodeDecodeError:
            raise ValueError("its text is not UTF-8") from None
    if column.shape:
        items = np.array(items, object).reshape(count, *column.fixed_shape).tolist()
    return items


def _split(whole: Any, lengths: Any) -> list[Any]:
    return [whole[start:stop] for start, stop in pairwise([0, *lengths.cumsum().tolist()])]


def _valid(array: Any) -> Any:
    """NumPy misbehaves on a bool that is neither 0 nor 1."""
    return array.view(np.uint8) != 0 if array.dtype == bool else array
