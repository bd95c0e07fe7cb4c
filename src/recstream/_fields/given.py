"""The whole columns of a batch, of which only a chunk at a time is converted."""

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
    """Any method may raise `BadValue`."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def rows(self, start: int, stop: int) -> Columnar: ...

    @abc.abstractmethod
    def weigh(self, start: int, stop: int) -> int:
        """About how many numbers' worth of memory those rows may take, once converted."""

    @abc.abstractmethod
    def entry(self, traits: Traits) -> Any:
        """What to declare for it. Raises `SchemaError`."""

    def is_plain(self, field: Field) -> bool:
        """Whether that field takes any stretch of it without a copy."""
        return False

    def through_numpy(self, stored: Column) -> tuple[Given, bool] | None:
        """As `np.asarray` has it, if only that fits those numbers, and whether nulls become NaN.

        Columns in a mapping have always been taken so.
        """
        return None


class Members(Given):
    """Equally long columns by name: a batch's own, or those of a dict of fields."""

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
    """Anything that can be sliced: a list, an array, a memory map, a series, a dataset of HDF5."""

    def __init__(self, column: Any) -> None:
        sliceable = hasattr(column, "__getitem__") and hasattr(column, "__len__")
        single = isinstance(column, (str, bytes, bytearray, Mapping))
        self._column = column
        # Before pandas 3, a series with an index of floats is sliced by those.
        self._positional = getattr(column, "iloc", column)
        if single or getattr(column, "ndim", 1) == 0 or not sliceable or self._is_table():
            raise BadValue(
                f"a column is a list or an array with an entry for each row, not {preview(column)}"
            )
        self._width = _width(self.rows(0, 1)) if len(column) else 0

    def _is_table(self) -> bool:
        """A slice of some tables is a dict of columns."""
        try:
            return len(self._column) > 0 and isinstance(self._positional[0:1], Mapping)
        except (TypeError, KeyError) as error:
            what = f"{preview(self._column)} cannot be cut into rows"
            raise BadValue(f"{what}; make a list or an array of it") from error

    def __len__(self) -> int:
        return len(self._column)

    def rows(self, start: int, stop: int) -> Columnar:
        """An array or a tuple. Masked values keep their mask, so that they are refused."""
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
        # Only a series of objects or of times has nulls. In one of floats, NaN is a number.
        is_series = hasattr(column, "isna") and column.ndim == 1
        if traits.omits and is_series and column.dtype.kind in "OMm":
            nulls = np.asarray(column.isna())
            first, is_optional = int(nulls.argmin()), bool(nulls.any())
        (value,) = rows_of(self.rows(first, first + 1))
        entry = infer(value, traits)
        return Optional(entry) if is_optional else entry

    def is_plain(self, field: Field) -> bool:
        is_array = type(self._column) in (np.ndarray, np.memmap)  # unlike a masked one
        return is_array and field._rows_are_plain(self._column)


def _width(head: Any) -> int:
    """The values in a slice. A column on disk loads its blobs too, so eight bytes count as one."""
    if isinstance(head, np.ndarray):
        if head.dtype != object:
            return max(head.size, head.nbytes // 8)
        head = list(head.flat)
    blobs = sum(len(value) for value in head if isinstance(value, (bytes, bytearray, str)))
    return len(head) + blobs // 8 + sum(v.size for v in head if isinstance(v, np.ndarray))
