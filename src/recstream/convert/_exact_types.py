"""Chooses a dtype in which a format can store an array's values exactly."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from recstream import Array
from recstream._formats.base import Format
from recstream.convert._engine.explaining import use_a_format
from recstream.errors import SourceError

_INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]
_WIDER = {"bool": "uint8", "float16": "float32"}


def fitted(
    name: str, field: Array, format: Format, values: Callable[[], Iterable[Any]]
) -> tuple[Array, list[str]]:
    """Returns `field` with a type that `format` can store, and a note on any change.

    `values()` yields all the field's values, in pieces. It is called only if the dtype alone does
    not show which type can hold them.
    """
    dtype, largest = field.dtype, format.traits.largest_listed_int
    if format.holds(dtype):
        may_overflow = dtype in _INTEGERS and not field.as_bytes and np.iinfo(dtype).max > largest
        if not may_overflow or _extremes(values())[1] <= largest:
            return field, []
        note = f"{name!r} is stored as bytes, since an int64 list cannot hold its largest value"
        return Array(dtype, field.shape, as_bytes=True), [note]
    other = _narrowest(name, dtype, format, values) if dtype in _INTEGERS else _WIDER.get(dtype)
    if other is None:
        return field, []
    note = f"{format.title} has no {dtype}, so {name!r} is {other}, which holds every value"
    return Array(other, field.shape), [note]


def _narrowest(
    name: str, dtype: str, format: Format, values: Callable[[], Iterable[Any]]
) -> str | None:
    if not (held := list(filter(format.holds, _INTEGERS))):
        return None
    low, high = _extremes(values())
    for integer in held:
        if np.iinfo(integer).min <= low and high <= np.iinfo(integer).max:
            return integer
    raise SourceError(
        f"{name!r} has the value {max(low, high, key=abs):,}, and {format.title}'s widest integer "
        f"is {held[-1]}; " + use_a_format(lambda other: other.holds(dtype))
    )


def _extremes(parts: Iterable[Any]) -> tuple[int, int]:
    """Returns the lowest and highest values. The range includes 0, which every type holds."""
    low = high = 0
    for part in parts:
        if isinstance(part, int):
            low, high = min(low, part), max(high, part)
        elif isinstance(part, np.ndarray) and part.size and part.dtype.kind in "iu":
            low, high = min(low, int(part.min())), max(high, int(part.max()))
    return low, high
