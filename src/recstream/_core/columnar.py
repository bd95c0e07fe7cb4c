"""Representations of a column's rows that need no Python object per row.

A column is an instance of one of these classes, a NumPy array with rows along its first axis, a
tuple of values, or a dict of columns. The rows of a dict of columns are dicts.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise, repeat, starmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Columnar: TypeAlias = "NDArray[Any] | tuple[Any, ...] | dict[str, Any] | Blobs | Lists | Sparse"


class Blobs:
    """Rows of bytes or UTF-8 text. Row `i` is `data[offsets[i] : offsets[i + 1]]`."""

    def __init__(self, offsets: NDArray[np.int64], data: NDArray[np.uint8], is_text: bool) -> None:
        self.offsets, self.data, self.is_text = offsets, data, is_text


class Lists:
    """Rows that are lists. Row `i` is the rows `offsets[i]` up to `offsets[i + 1]` of `values`.

    The offsets always cover all of `values`.
    """

    def __init__(self, offsets: NDArray[np.int64], values: Columnar) -> None:
        self.offsets, self.values = offsets, values

    @classmethod
    def of(cls, rows: NDArray[Any]) -> Lists:
        """Wraps an array that has two or more dimensions."""
        count, length, *shape = rows.shape
        offsets = np.arange(count + 1, dtype=np.int64) * length
        return cls(offsets, rows.reshape(count * length, *shape))

    def common_length(self) -> int | None:
        lengths = np.diff(self.offsets)
        return int(lengths[0]) if len(lengths) and (lengths == lengths[0]).all() else None


class Sparse:
    """Rows that may be None. `values` holds only the rows for which `present` is true."""

    def __init__(self, present: NDArray[np.bool_], values: Columnar) -> None:
        self.present, self.values = present, values

    @classmethod
    def of(cls, present: NDArray[np.bool_], values: Columnar) -> Sparse:
        """Builds a `Sparse`, and merges the two masks if `values` is itself sparse."""
        if not isinstance(values, Sparse):
            return cls(present, values)
        both = present.copy()
        both[present] = values.present
        return cls(both, values.values)


def stacked(column: Columnar) -> NDArray[Any] | None:
    """Returns the column as one array if its rows are arrays of one shape, and otherwise None."""
    if not isinstance(column, Lists):
        return column if isinstance(column, np.ndarray) else None
    length, values = column.common_length(), stacked(column.values)
    if length is None or values is None:
        return None
    return values.reshape(len(column.offsets) - 1, length, *values.shape[1:])


def innermost(column: Columnar) -> Columnar:
    """Returns the column's underlying values, without the list or null structure around them."""
    return innermost(column.values) if isinstance(column, (Lists, Sparse)) else column


def rows_of(column: Columnar) -> Iterable[Any]:
    """Returns each row's value, in the form that `write` accepts."""
    if isinstance(column, dict):
        members = zip(*map(rows_of, column.values()), strict=True)
        return map(dict, map(zip, repeat(tuple(column)), members))
    if isinstance(column, Sparse):
        given = iter(rows_of(column.values))
        return [next(given) if present else None for present in column.present.tolist()]
    if isinstance(column, Lists):
        values = stacked(column.values)
        is_numbers = values is not None and values.dtype.kind not in "OSTU"
        return _cut(values if is_numbers else list(rows_of(column.values)), column.offsets)
    if isinstance(column, Blobs):
        blobs = map(bytes, _cut(column.data.data, column.offsets))
        # Invalid UTF-8 becomes surrogates, so that the field rejects only that row.
        decoding = repeat("utf-8"), repeat("surrogateescape")
        return map(str, blobs, *decoding) if column.is_text else blobs
    is_text = isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "STU"
    return column.tolist() if is_text else column  # type: ignore[union-attr]


def _cut(whole: Any, offsets: NDArray[np.int64]) -> Iterable[Any]:
    return map(whole.__getitem__, starmap(slice, pairwise(offsets.tolist())))
