"""Cuts the columns of `write_batch` into chunks, so that no temporary is of the batch's size."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from recstream._fields.base import Field
from recstream._fields.schema import as_dict
from recstream.errors import _BadValue, _preview

_CHUNK_VALUES = 256 * 1024
_CHUNK_ROWS = 8192


class Batch:
    """Columns of equal length. Each can be sliced: a list, an array, a memory map, a series."""

    def __init__(self, columns: Any) -> None:
        self.columns = as_dict(columns)
        lengths = {name: _length(name, column) for name, column in self.columns.items()}
        self.count = next(iter(lengths.values()), 0)
        for name, length in lengths.items():
            if length != self.count:
                raise _BadValue(
                    f"the column has {length} rows and {next(iter(lengths))!r} has {self.count}; "
                    "a batch's columns must be equally long",
                    str(name),
                )

    def chunks(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each chunk's first row, its length, and its columns as arrays or tuples."""
        heads = [_slice(column, 0, 1) for column in self.columns.values()]
        width = sum(head.size for head in heads if isinstance(head, np.ndarray))
        step = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(1, width)))
        for start in range(0, self.count, step):
            stop = min(start + step, self.count)
            chunk = {name: _slice(column, start, stop) for name, column in self.columns.items()}
            yield start, stop - start, chunk

    def first_record(self) -> dict[str, Any]:
        return {name: _slice(column, 0, 1)[0] for name, column in self.columns.items()}

    def records(self) -> Iterator[dict[str, Any]]:
        for _, _, chunk in self.chunks():
            for row in zip(*chunk.values(), strict=True):
                yield dict(zip(chunk, row, strict=True))


def for_core(field: Field, rows: Any, count: int) -> Any:
    """A chunk's column as `Rows` takes it. `rows` is None for an optional column left out."""
    if rows is None:
        return (None,) * count
    if not isinstance(rows, np.ndarray):
        return rows
    try:
        plain = field._check_rows(rows)
    except _BadValue:
        plain = None
    if plain is not None:
        return plain
    return tuple(rows.tolist() if rows.ndim == 1 and rows.dtype.kind in "STU" else rows)


def _length(name: Any, column: Any) -> int:
    sliceable = hasattr(column, "__getitem__") and hasattr(column, "__len__")
    single = isinstance(column, (str, bytes, bytearray, dict)) or getattr(column, "ndim", 1) == 0
    if single or not sliceable:
        raise _BadValue(
            f"a column is a list or an array with an entry for each row, not {_preview(column)}",
            str(name),
        )
    return len(column)


def _slice(column: Any, start: int, stop: int) -> Any:
    rows = column[start:stop]
    if not hasattr(rows, "__array__"):
        return tuple(rows)
    return rows if hasattr(rows, "mask") and np.ma.is_masked(rows) else np.asarray(rows)
