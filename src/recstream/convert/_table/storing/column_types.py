"""Finds the narrowest type that holds every cell of a column without loss."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from recstream._formats.base import Format
from recstream.convert._table.cells import Marks
from recstream.convert._table.reading.rows import Cells, Numbers

ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}

_LEAST_FLOAT32 = 1.2e-38


class Range:
    """Tracks the kinds of values seen in a column, and the range of its numbers."""

    def __init__(self) -> None:
        self.kinds: set[type] = set()
        self.least = self._most = 0  # bounds of the integers
        self._is_wide = False  # some float is too large or too small for float32

    @property
    def kind(self) -> type:
        """The Python type that holds all the values: bool, int, float or str."""
        if self.kinds == {int, float}:
            return float if self._size <= 2**53 else str
        if len(self.kinds) != 1 or self.least < -(2**63) or self._most >= 2**63:
            return str
        return next(iter(self.kinds))

    def dtype(self, format: Format) -> str:
        if self.kind is float:
            is_narrow = not self._is_wide and self._size <= 2**24
            return format.traits.inferred_float if is_narrow else "float64"
        dtype = {bool: "bool", int: "int64", str: "str"}[self.kind]
        if self.kind is int and format.traits.widest_inferred_int and self._size < 2**31:
            return format.traits.widest_inferred_int
        if self.kind is not str and not format.holds(dtype) and self._size < 2**31:
            return "uint8" if self.least >= 0 and self._most <= 255 else "int32"
        return dtype

    def fits(self, dtype: str) -> bool:
        """Returns whether the values are numbers, and `dtype` stores them with no extra loss."""
        if self.kind not in (int, float) or dtype in ("bool", "bytes", "str"):
            return False
        if np.dtype(dtype).kind == "f":
            is_wide = self._is_wide and dtype != "float64"
            return not is_wide and self._size <= 2 ** (np.finfo(dtype).nmant + 1)
        bounds = np.iinfo(dtype)
        return self.kind is int and bounds.min <= self.least and self._most <= bounds.max

    @property
    def _size(self) -> int:
        return max(-self.least, self._most)

    def see_integers(self, values: Sequence[int]) -> None:
        self.kinds.add(int)
        self.least, self._most = min(self.least, *values), max(self._most, *values)

    def see_numbers(self, values: pa.Array) -> None:
        """Records an array of numbers, which must not contain nulls."""
        if not len(values):
            return
        numbers = values.to_numpy()
        if numbers.dtype.kind != "f":
            self.see_integers([int(numbers.min()), int(numbers.max())])
            return
        self.kinds.add(float)
        sizes = np.abs(numbers, dtype=np.float64)
        odd = sizes[(sizes < _LEAST_FLOAT32) | (sizes > 2**24)]
        self._is_wide |= bool(((odd > 0) & (odd < math.inf)).any())

    def see_float(self, value: float) -> None:
        self.kinds.add(float)
        if value and not _LEAST_FLOAT32 <= abs(value) <= 2**24 and math.isfinite(value):
            self._is_wide = True


class ColumnType(Range, abc.ABC):
    """Infers a column's type from all its cells, and then converts cells to that type."""

    def __init__(self) -> None:
        super().__init__()
        self.filled = 0
        self.shape: tuple[int | None, ...] = ()
        self.marks = Marks()

    @abc.abstractmethod
    def see(self, cells: Cells, lines: Numbers) -> None: ...

    @abc.abstractmethod
    def values(self, cells: Cells) -> pa.Array:
        """Converts the cells. A missing value becomes null."""

    @abc.abstractmethod
    def note(self, place: Callable[[int], str]) -> str | None:
        """Explains why the column is text, if that is surprising. `place` formats a line number."""

    def has_gaps(self, rows: int) -> bool:
        return self.filled < rows
