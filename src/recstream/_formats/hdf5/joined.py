"""A varying number of blobs in a row, as a group of two ragged datasets.

`data` has a row's blobs end to end, and `sizes` the bytes in each.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import numpy as np

from recstream._fields.base import Column


def datasets_of(column: Column) -> list[Column]:
    """The columns that stand for it in the file."""
    if not column.is_many_blobs:
        return [column]
    return [Column(f"{column.key}/data", "bytes"), Column(f"{column.key}/sizes", "uint32", (None,))]


def as_stored(columns: list[Column]) -> list[Column]:
    return [stored for column in columns for stored in datasets_of(column)]


def split(column: Column, data: bytes, sizes: Any) -> list[Any]:
    """A row's value. Raises `ValueError` if the two do not agree."""
    edges = [0, *np.cumsum(sizes, dtype=np.int64).tolist()]
    if edges[-1] != len(data) or len(sizes) % math.prod(column.fixed_shape):
        raise ValueError("its sizes do not fit its data")
    blobs: list[Any] = [data[start:stop] for start, stop in pairwise(edges)]
    if column.dtype == "str":
        blobs = [blob.decode() for blob in blobs]
    if column.fixed_shape:
        blobs = np.array(blobs, object).reshape(-1, *column.fixed_shape).tolist()
    return blobs
