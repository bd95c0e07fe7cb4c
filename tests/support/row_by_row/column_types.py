"""Finds the narrowest type that holds every cell of a column without loss."""

from __future__ import annotations

import abc
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from recstream._formats.base import Format
from recstream._wording import preview
from recstream.convert._table.cells import ABSENT, is_number, number
from support.row_by_row.marks import Marks

_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,18})")
# Leading zeros, the plus of a telephone number, and more digits than a float64 keeps.
_CODE = re.compile(r"[+-]?(?:0[0-9]|[0-9]{16}).*|\+[0-9]+")
# A number with a currency, a unit's sign, brackets, or separators of thousands.
_FORMATTED = re.compile(r"\W{0,3}(?!0\d)\d[\d.,'\s]{0,30}\W{0,3}")
_TRUTH = {"true": True, "false": False}
_MAX_RANK = 31


class ColumnType(abc.ABC):
    """Sees every cell, and then converts them."""

    def __init__(self) -> None:
        self.filled = 0
        self.shape: tuple[int | None, ...] = ()
        self.marks = Marks()
        self._kinds: set[type] = set()
        self._least = self._most = 0  # of the integers
        self._is_wide = False  # float32 would do more than round a fraction

    @abc.abstractmethod
    def see(self, cells: Sequence[Any], lines: Sequence[int]) -> None: ...

    @abc.abstractmethod
    def reader(self) -> Callable[[Any], Any]:
        """Gives a cell's value, or None if it has none."""

    @abc.abstractmethod
    def note(self) -> str | None:
        """Why it is text, if that may surprise."""

    @property
    def kind(self) -> type:
        """bool, int, float or str."""
        if self._kinds == {int, float}:
            return float if self._size <= 2**53 else str
        if len(self._kinds) != 1 or self._least < -(2**63) or self._most >= 2**63:
            return str
        return next(iter(self._kinds))

    def has_gaps(self, rows: int) -> bool:
        return self.filled < rows

    def dtype(self, format: Format) -> str:
        if self.kind is float:
            is_narrow = not self._is_wide and self._size <= 2**24
            return format.traits.inferred_float if is_narrow else "float64"
        dtype = {bool: "bool", int: "int64", str: "str"}[self.kind]
        if self.kind is not str and not format.holds(dtype) and self._size < 2**31:
            return "uint8" if self._least >= 0 and self._most <= 255 else "int32"
        return dtype

    @property
    def _size(self) -> int:
        return max(-self._least, self._most)

    def _see_integers(self, values: Sequence[int]) -> None:
        self._kinds.add(int)
        self._least, self._most = min(self._least, *values), max(self._most, *values)

    def _see_float(self, value: float) -> None:
        self._kinds.add(float)
        if value and not 1.2e-38 <= abs(value) <= 2**24 and math.isfinite(value):
            self._is_wide = True


class TextColumnType(ColumnType):
    """Of a CSV file. Where the column is text, an empty cell is an empty string."""

    def __init__(self) -> None:
        super().__init__()
        self._texts = 0  # cells that are nothing like a quantity
        self._first_text: tuple[int, str] | None = None

    def see(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        integers, first_lines = [], None
        for cell, times in Counter(cells).items():
            text = cell.strip()
            if _INTEGER.fullmatch(text):
                integers.append(int(text))
            elif text.lower() in ABSENT:
                continue
            elif text.lower() in _TRUTH:
                self._kinds.add(bool)
            else:
                first_lines = first_lines or dict(zip(cells[::-1], lines[::-1], strict=True))
                self._see_other(text, times, first_lines[cell])
            self.filled += times
        if integers:
            self._see_integers(integers)

    def has_gaps(self, rows: int) -> bool:
        return self.kind is not str and super().has_gaps(rows)

    def reader(self) -> Callable[[Any], Any]:
        if self.kind is str:
            return str
        readers: dict[type, Callable[[str], Any]] = {int: int, float: number, bool: _truth}
        read = readers[self.kind]

        def value(cell: str) -> Any:
            try:
                return read(cell)
            except ValueError:
                if cell.strip().lower() in ABSENT:
                    return None
                raise

        return value

    def note(self) -> str | None:
        if self._first_text and 2 * self._texts <= self.filled:
            line, text = self._first_text
            return f"line {line} has {preview(text)}; for numbers, write them in plain digits"
        return None

    def _see_other(self, text: str, times: int, line: int) -> None:
        if is_number(text) and not _CODE.fullmatch(text):
            value = number(text)
            if not math.isinf(value) or "n" in text.lower():
                self._see_float(value)
                self.marks.see(text, line)
                return
        self._kinds.add(str)
        self._texts += 0 if _FORMATTED.fullmatch(text) and not is_number(text) else times
        self._first_text = self._first_text or (line, text)


class JsonColumnType(ColumnType):
    """Lists are arrays if only their first dimension varies. What fits no type is JSON text."""

    def __init__(self) -> None:
        super().__init__()
        self._first_misfit: int | None = None  # a line
        self._has_items = False

    def see(self, cells: Sequence[Any], lines: Sequence[int]) -> None:
        for cell, line in zip(cells, lines, strict=True):
            if cell is None:
                continue
            if self._first_misfit is None and not self._fits(cell):
                self._first_misfit, self._kinds, self.shape = line, {str}, ()
            self.filled += 1

    def reader(self) -> Callable[[Any], Any]:
        return (lambda cell: cell) if self._first_misfit is None else _as_text

    def note(self) -> str | None:
        if self._first_misfit is None:
            return None
        return f"line {self._first_misfit} fits no one type, so values are stored as their JSON"

    def _fits(self, cell: Any) -> bool:
        shape, items = [], [cell]
        while items and all(type(item) is list for item in items):
            lengths = set(map(len, items))
            if len(lengths) > 1:
                return False
            shape.append(lengths.pop())
            items = [member for item in items for member in item]
        kinds = set(map(type, items))
        if not kinds <= {bool, int, float, str} or not self._takes_shape(shape):
            return False
        if int in kinds:
            self._see_integers([item for item in items if type(item) is int])
        if float in kinds:
            for item in items:
                if type(item) is float:
                    self._see_float(item)
        self._kinds |= kinds
        return self.kind is not str or self._kinds <= {str}

    def _takes_shape(self, shape: list[int]) -> bool:
        if 0 in shape[1:] or len(shape) > _MAX_RANK:
            return False
        if self.filled and bool(shape) != bool(self.shape):
            return False
        if shape == [0]:  # which says nothing of the other dimensions
            self.shape = (None, *self.shape[1:])
        elif shape:
            if self._has_items and tuple(shape[1:]) != self.shape[1:]:
                return False
            is_fixed = not self.filled or self.shape[0] == shape[0]
            self.shape, self._has_items = (shape[0] if is_fixed else None, *shape[1:]), True
        return True


def _truth(cell: str) -> bool:
    if (value := _TRUTH.get(cell.strip().lower())) is None:
        raise ValueError(f"{preview(cell)} is neither true nor false")
    return value


def _as_text(cell: Any) -> str | None:
    return cell if cell is None or type(cell) is str else json.dumps(cell, ensure_ascii=False)
