"""Defines `Part`, which builds one field of a row's record, and `Column`, the usual kind."""

from __future__ import annotations

import abc
import math
from typing import Any

import numpy as np
import pyarrow as pa

from recstream import Array, Optional
from recstream._fields.array import as_field
from recstream._formats.base import Format
from recstream._formats.resolving import titles
from recstream._message import Advice
from recstream.convert._engine import use_a_format
from recstream.convert._table.reading.rows import Batch, as_mask
from recstream.convert._table.reading.table import Table
from recstream.convert._table.storing.column_types import ColumnType
from recstream.convert._table.storing.json_types import JsonColumnType
from recstream.convert._table.storing.text_types import TextColumnType
from recstream.errors import UsageError

# The reason why each bad row of a batch is bad, by row index. The first reason is kept.
Problems = dict[int, str]


def _leaves_out(format: Format) -> bool:
    return format.holds("int32", optional=True)


_FILL_IT = Advice("fill it in, or " + use_a_format(_leaves_out))
_NOT_OPTIONAL = (
    "the dataset that it is appended to needs a value there; fill it in, or convert all the "
    "files again"
)
ABSENT = ", absent where empty"


class Part(abc.ABC):
    """Builds one field of each record from the table's columns.

    The caller passes every batch to `see`, then calls `settle`, and may then ask for the `values`
    of any batch.
    """

    entry: Any  # the schema entry, set by `settle`. None omits the field.
    described = ""  # the type, as shown in the summary
    is_flawed = False  # whether some row will have a problem
    is_exact = False  # whether it needs batches that are `exact`
    _has_nan = False  # whether missing values are stored as NaN
    _why_no_gaps: str | None = None  # set if a missing value makes its row a bad input

    def __init__(self, key: str) -> None:
        self.key = key

    @abc.abstractmethod
    def see(self, batch: Batch) -> None: ...

    @abc.abstractmethod
    def settle(self, rows: int) -> list[str]:
        """Fixes the type after all batches are seen, and returns notes.

        `rows` counts valid rows.
        """

    @abc.abstractmethod
    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        """Returns the batch's values, in the same type for all batches. Adds to `problems`."""

    def for_writer(self, values: pa.Array) -> Any:
        """Converts the `values` of valid rows to a column for `write_batch`."""
        return values

    def adapt(self, entry: Any) -> None:  # noqa: B027
        """For an append, adopts the dataset's existing entry if this part's values fit it."""

    def _adopt(self, entry: Any) -> None:
        """Takes the dataset's entry. Unless it is optional, gaps become NaN or bad inputs."""
        has_gaps = isinstance(self.entry, Optional) or self._why_no_gaps is not None
        if has_gaps and not isinstance(entry, Optional):
            field = None if isinstance(entry, dict) else as_field(entry)
            is_float = isinstance(field, Array) and "float" in field.dtype and not field.shape
            self._fill_or_refuse_gaps(is_float, self._why_no_gaps or _NOT_OPTIONAL)
        self.entry = entry

    def _fill_or_refuse_gaps(self, is_float: bool, why: str) -> None:
        self.described = self.described.removesuffix(ABSENT) + ", NaN where empty" * is_float
        self._has_nan, self.is_flawed = is_float, not is_float
        self._why_no_gaps = None if is_float else why

    def _without_gaps(self, values: pa.Array, problems: Problems) -> pa.Array:
        if self._why_no_gaps:
            problem = f"column {self.key!r} is empty, and " + self._why_no_gaps
            for row in np.flatnonzero(as_mask(values.is_null())).tolist():
                problems.setdefault(row, problem)
        return values.cast(pa.float64()).fill_null(math.nan) if self._has_nan else values


class Column(Part):
    """A CSV or JSON column, stored under its own name."""

    def __init__(self, name: str, table: Table, format: Format) -> None:
        super().__init__(name)
        self.type: ColumnType = TextColumnType() if table.is_text else JsonColumnType()
        self._table, self._format = table, format
        self._stays_text = False

    def see(self, batch: Batch) -> None:
        if self.key in batch.columns:
            self.type.see(batch.sound.columns[self.key], batch.sound.lines)

    def settle(self, rows: int) -> list[str]:
        own, format = self.type, self._format
        note = own.note(self._table.place)
        self.entry = self.described = dtype = own.dtype(format)
        self.is_exact = isinstance(own, JsonColumnType) and own.is_json
        if not format.holds(dtype):
            raise misfit(format, self.key, dtype, note)
        if own.shape:
            self.entry, self.described = Array(dtype, own.shape), f"{dtype} {list(own.shape)}"
        if not own.has_gaps(rows):
            pass
        elif format.holds(dtype, optional=True):
            self.entry = Optional(self.entry)
            self.described += ABSENT
        else:
            self._fill_or_refuse_gaps(own.kind is float and not own.shape, why_no_gaps())
        return [f"column {self.key!r} is text: {note}"] if note else []

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        if self._stays_text:
            return batch.cells(self.key)
        return self._without_gaps(self.type.values(batch.cells(self.key)), problems)

    def adapt(self, entry: Any) -> None:
        """The new cells may infer a narrower type, by being all integers, present or numeric."""
        if isinstance(entry, dict):
            return
        own, stored = self.type, as_field(entry)
        if not isinstance(inner := getattr(stored, "field", stored), Array):
            return
        is_same = inner.dtype == own.dtype(self._format) or own.fits(inner.dtype)
        if inner.dtype == "str" and self._table.is_text:
            self.entry, self._stays_text, self.is_flawed = entry, True, False
        elif is_same and inner.shape == own.shape:
            self._adopt(entry)


def why_no_gaps() -> str:
    return f"only {titles(_leaves_out)} can leave a value out; " + _FILL_IT


def misfit(format: Format, name: str, dtype: str, why: str | None = None) -> UsageError:
    what = {"str": "text", "int64": "integers of over 32 bits"}.get(dtype, dtype)
    because = f" ({why})" if why else ""
    cure = use_a_format(lambda other: other.holds(dtype))
    return UsageError(f"{format.title} cannot hold the {what} of column {name!r}{because}; " + cure)
