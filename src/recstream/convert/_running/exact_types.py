"""The type in which a format can store an array's values exactly."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from recstream import Array
from recstream.errors import SourceError

_IDX_INTEGERS = ("uint8", "int8", "int16", "int32")
_IDX_WIDER = {"bool": "uint8", "float16": "float32"}


def fitted(name: str, field: Array, format: str, values: Callable[[], Iterable[Any]]) -> Array:
    """`field`, changed only if `format` lacks its type. `values()` yields all of them, in parts.

    They are read only where nothing else can prove that a type holds them.
    """
    dtype = field.dtype
    if format == "tfrecord" and dtype == "uint64" and not field.as_bytes:
        return Array(dtype, field.shape, as_bytes=_extremes(values())[1] >= 2**63)
    if format != "idx":
        return field
    if "int" not in dtype or dtype in _IDX_INTEGERS:
        return Array(_IDX_WIDER[dtype], field.shape) if dtype in _IDX_WIDER else field
    low, high = _extremes(values())
    for narrower in _IDX_INTEGERS:
        if np.iinfo(narrower).min <= low and high <= np.iinfo(narrower).max:
            return Array(narrower, field.shape)
    raise SourceError(
        f"{name!r} has the value {max(low, high, key=abs):,}, and IDX's widest integer is int32; "
        "use HDF5 or TFRecord"
    )


def change(name: str, before: Array, after: Array) -> list[str]:
    """A note on what `fitted` did, if anything."""
    if before.dtype != after.dtype:
        return [f"IDX has no {before.dtype}, so {name!r} is {after.dtype}, which holds every value"]
    if after.as_bytes and not before.as_bytes:
        return [f"{name!r} is stored as bytes, since an int64 list cannot hold its largest value"]
    return []


def _extremes(parts: Iterable[Any]) -> tuple[int, int]:
    """With 0 between them, which every type holds."""
    low = high = 0
    for part in parts:
        if isinstance(part, int):
            low, high = min(low, part), max(high, part)
        elif isinstance(part, np.ndarray) and part.size and part.dtype.kind in "iu":
            low, high = min(low, int(part.min())), max(high, int(part.max()))
    return low, high
