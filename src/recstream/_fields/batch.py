"""Cuts the columns of `write_batch` into chunks, so that no temporary is of the batch's size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from recstream._core.containers import is_masked
from recstream._core.encoder import Encoder
from recstream._core.intake import Rows
from recstream._failures import BadValue
from recstream._fields.base import Field
from recstream._fields.schema import Schema, as_dict
from recstream._wording import preview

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
                raise BadValue(
                    f"the column has {length} rows and {next(iter(lengths))!r} has {self.count}; "
                    "a batch's columns must be equally long",
                    str(name),
                )

    def chunks(self, schema: Schema | None = None) -> Iterator[Chunk]:
        """Arrays that `schema` takes as they are need no temporary, so they may be cut coarsely."""
        fields = schema.fields if schema else {}
        if all(_are_plain(rows, fields.get(name)) for name, rows in self.columns.items()):
            step = _CHUNK_ROWS
        else:
            width = sum(_width(_slice(rows, 0, 1)) for rows in self.columns.values())
            step = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(1, width)))
        for start in range(0, self.count, step):
            yield self._chunk(start, min(start + step, self.count))

    def first_record(self) -> dict[str, Any]:
        return next(self._chunk(0, 1).records())

    def records(self) -> Iterator[dict[str, Any]]:
        for chunk in self.chunks():
            yield from chunk.records()

    def _chunk(self, start: int, stop: int) -> Chunk:
        columns = {name: _slice(column, start, stop) for name, column in self.columns.items()}
        return Chunk(start, stop - start, columns)


@dataclass(frozen=True)
class Chunk:
    """`count` rows of a batch, from its row `start`."""

    start: int
    count: int
    columns: dict[str, Any]  # arrays or tuples

    def records(self) -> Iterator[dict[str, Any]]:
        for row in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, row, strict=True))

    def for_core(self, schema: Schema, encoder: Encoder, trial: bool = False) -> Rows | None:
        """None if the rows need the pool. The rows of a `trial` are not to be stored."""
        if not schema.inline:
            return None
        columns = []
        for name, field in schema.fields.items():
            check = field._check_rows if trial else partial(schema.check_rows, name)
            columns.append(_for_core(check, self.columns.get(name), self.count))
            if field._pooled and isinstance(columns[-1], tuple):
                return None
        return Rows(encoder, columns, self.count)

    def first_problem(self, schema: Schema, encoder: Encoder) -> tuple[int, BadValue] | None:
        """The first row that does not fit `schema`, counted within this chunk, and why."""
        if rows := self.for_core(schema, encoder, trial=True):
            return rows.first_problem()
        for index, record in enumerate(self.records()):
            try:
                schema.check(record)
            except BadValue as problem:
                return index, problem
        return None


def _for_core(check: Callable[[Any], Any], rows: Any, count: int) -> Any:
    """A column as `Rows` takes it. `rows` is None for an optional column that is left out."""
    if rows is None:
        return (None,) * count
    if not isinstance(rows, np.ndarray):
        return rows
    try:
        plain = check(rows)
    except BadValue:
        plain = None
    if plain is not None:
        return plain
    return tuple(rows.tolist() if rows.ndim == 1 and rows.dtype.kind in "STU" else rows)


def _are_plain(rows: Any, field: Field | None) -> bool:
    is_array = type(rows) in (np.ndarray, np.memmap)  # other subclasses, as masked ones, are not
    return is_array and field is not None and field._rows_are_plain(rows)


def _width(head: Any) -> int:
    """The values in a slice. A column on disk loads its blobs too, so eight bytes count as one."""
    if isinstance(head, np.ndarray):
        if head.dtype != object:
            return max(head.size, head.nbytes // 8)
        head = list(head.flat)
    blobs = sum(len(value) for value in head if isinstance(value, (bytes, bytearray, str)))
    return len(head) + blobs // 8 + sum(v.size for v in head if isinstance(v, np.ndarray))


def _length(name: Any, column: Any) -> int:
    sliceable = hasattr(column, "__getitem__") and hasattr(column, "__len__")
    single = isinstance(column, (str, bytes, bytearray, Mapping)) or getattr(column, "ndim", 1) == 0
    if single or not sliceable or isinstance(_head(name, column), Mapping):
        raise BadValue(
            f"a column is a list or an array with an entry for each row, not {preview(column)}",
            str(name),
        )
    return len(column)


def _head(name: Any, column: Any) -> Any:
    """A slice, if there are rows. That of some tables is a dict of columns."""
    try:
        return _positional(column)[0:1] if len(column) else ()
    except (TypeError, KeyError) as error:
        reason = f"{preview(column)} cannot be cut into rows; make a list or an array of it"
        raise BadValue(reason, str(name)) from error


def _positional(column: Any) -> Any:
    """Before pandas 3, a series with an index of floats is sliced by those."""
    return getattr(column, "iloc", column)


def _slice(column: Any, start: int, stop: int) -> Any:
    """An array or a tuple. Masked values keep their mask, so that they are refused."""
    rows = _positional(column)[start:stop]
    if not hasattr(rows, "__array__"):
        return tuple(rows)
    rows = np.asanyarray(rows)
    return rows if is_masked(rows) else np.asarray(rows)
