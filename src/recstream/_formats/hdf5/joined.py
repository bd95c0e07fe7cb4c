"""Stores a varying number of blobs in each row as a group of two ragged datasets.

`data` holds a row's blobs end to end, and `sizes` holds the size of each in bytes.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import numpy as np

from recstream._fields.base import Column


def as_stored(columns: list[Column]) -> list[Column]:
    """Returns a column for each dataset. Returns the same list if no column needs two."""
    if not any(column.is_many_blobs for column in columns):
        return columns
    return [stored for column in columns for stored in _datasets_of(column)]


def as_declared(stored: dict[str, Any], columns: list[Column], is_batch: bool) -> dict[str, Any]:
    """Reverses `as_stored` for a record or a batch. Raises `ValueError` for a damaged row."""
    found = {}
    for column in columns:
        values = [stored[each.key] for each in _datasets_of(column)]
        if not column.is_many_blobs:
            (found[column.key],) = values
        elif is_batch:
            found[column.key] = [_split(column, *row) for row in zip(*values, strict=True)]
        else:
            found[column.key] = _split(column, *values)
    return found


def _datasets_of(column: Column) -> list[Column]:
    if not column.is_many_blobs:
        return [column]
    return [Column(f"{column.key}/data", "bytes"), Column(f"{column.key}/sizes", "uint32", (None,))]


def _split(column: Column, data: bytes, sizes: Any) -> list[Any]:
    edges = [0, *np.cumsum(sizes, dtype=np.int64).tolist()]
    try:
        if edges[-1] != len(data) or len(sizes) % math.prod(column.fixed_shape):
            raise ValueError("its sizes do not fit its data")
        blobs: list[Any] = [data[start:stop] for start, stop in pairwise(edges)]
        blobs = [blob.decode() for blob in blobs] if column.dtype == "str" else blobs
    except ValueError as error:
        raise ValueError(f"field {column.key!r} is damaged ({error})") from None
    if column.fixed_shape:
        blobs = np.array(blobs, object).reshape(-1, *column.fixed_shape).tolist()
    return blobs
