"""The columns that were given to `write_batch`. They are converted one chunk at a time."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np

from recstream._core.columnar import Columnar, rows_of
from recstream._core.containers import is_masked
from recstream._failures import BadValue
from recstream._fields.base import Column, Field, Traits
from recstream._fields.infer import infer
from recstream._fields.records import unsupported
from recstream._fields.wrappers import Optional, in_field, named
from recstream._wording import preview


class Given(abc.ABC):
    """One column of a batch, as the caller gave it. Any method may raise `BadValue`."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def rows(self, start: int, stop: int) -> Columnar: ...

    @abc.abstractmethod
    def weigh(self, start: int, stop: int) -> int:
        """Estimates the memory of these rows once converted, as a count of 8-byte values."""

    @abc.abstractmethod
    def entry(self, traits: Traits) -> Any:
        """Infers the schema entry for this column. Raises `SchemaError`."""

    def is_plain(self, field: Field) -> bool:
        """Whether `field` accepts any slice of this column without a copy."""
        return False

    def through_numpy(self, stored: Column) -> tuple[Given, bool] | None:
        """Returns this column as `np.asarray` reads it, and whether that turns nulls into NaN.

        Returns None unless that is the only way for the column to fit `stored`. This keeps
        compatibility for columns that are passed in a mapping, which have always been read so.
        """
        return None


class Members(Given):
    """Named columns of equal length: a batch's top-level columns, or those of a nested dict."""

    def __init__(self, columns: dict[Any, Given]) -> None:
        self.columns = columns
        lengths = {name: len(column) for name, column in columns.items()}
        self._count = next(iter(lengths.values()), 0)
        for name, length in lengths.items():
            if length != self._count:
                raise BadValue(
                    f"the column has {length} rows and {next(iter(lengths))!r} has {self._count}; "
                    "a batch's columns must be equally long",
                    str(name),
                )

    def __len__(self) -> int:
        return self._count

    def rows(self, start: int, stop: int) -> dict[str, Columnar]:
        chunk = {}
        try:
            for name, column in self.columns.items():
                chunk[name] = column.rows(start, stop)
        except BadValue:
            with in_field(str(name)):
                raise
        return chunk

    def weigh(self, start: int, stop: int) -> int:
        return sum(column.weigh(start, stop) for column in self.columns.values())

    def entry(self, traits: Traits) -> dict[str, Any]:
        entries = {}
        for name, column in named(self.columns):
            with in_field(name):
                entries[name] = column.entry(traits)
        return entries


class Sliced(Given):
    """A column that supports slicing: a list, array, memory map, series or HDF5 dataset."""

    def __init__(self, column: Any) -> None:
        sliceable = hasattr(column, "__getitem__") and hasattr(column, "__len__")
        single = isinstance(column, (str, bytes, bytearray, Mapping))
        self._column = column
        # Before pandas 3, slicing a series that has a float index goes by label, not position.
        self._positional = getattr(column, "iloc", column)
        if single or getattr(column, "ndim", 1) == 0 or not sliceable or self._is_table():
            raise BadValue(
                f"a column must be a list or an array with an entry per row, not {preview(column)}"
            )
        self._width = _width(self.rows(0, 1)) if len(column) else 0

    def _is_table(self) -> bool:
        """Whether the column is really a table. Slicing some tables returns a dict of columns."""
        try:
            return len(self._column) > 0 and isinstance(self._positional[0:1], Mapping)
        except (TypeError, KeyError) as error:
            what = f"{preview(self._column)} cannot be sliced into rows"
            raise BadValue(f"{what}; convert it to a list or an array") from error

    def __len__(self) -> int:
        return len(self._column)

    def rows(self, start: int, stop: int) -> Columnar:
        """Returns an array or a tuple. A masked array keeps its mask, so the field rejects it."""
        rows = self._positional[start:stop]
        if not hasattr(rows, "__array__"):
            return tuple(rows)
        try:
            array = np.asanyarray(rows)
        except (TypeError, RuntimeError) as error:
            raise unsupported(self._column, error) from error
        return array if is_masked(array) else np.asarray(array)

    def weigh(self, start: int, stop: int) -> int:
        return (stop - start) * self._width

    def entry(self, traits: Traits) -> Any:
        column, first, is_optional = self._column, 0, False
        # Only a series of objects or times can have nulls. In a float series, NaN is a number.
        is_series = hasattr(column, "isna") and column.ndim == 1
        if traits.omits and is_series and column.dtype.kind in "OMm":
            nulls = np.asarray(column.isna())
            first, is_optional = int(nulls.argmin()), bool(nulls.any())
        (value,) = rows_of(self.rows(first, first + 1))
        entry = infer(value, traits)
        return Optional(entry) if is_optional else entry

    def is_plain(self, field: Field) -> bool:
        is_array = type(self._column) in (np.ndarray, np.memmap)  # excludes masked arrays
        return is_array and field._rows_are_plain(self._column)


def _width(head: Any) -> int:
    """Counts the values in a slice, with 8 bytes of a blob as one value.

    Blobs count because slicing a column that is on disk loads them.
    """
    if isinstance(head, np.ndarray):
        if head.dtype != object:
            return max(head.size, head.nbytes // 8)
        head = list(head.flat)
    blobs = sum(len(value) for value in head if isinstance(value, (bytes, bytearray, str)))
    return len(head) + blobs // 8 + sum(v.size for v in head if isinstance(v, np.ndarray))
