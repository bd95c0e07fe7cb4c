"""Infers the type of a column of JSON values."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recstream.convert._table.reading.rows import Cells, Numbers, listed
from recstream.convert._table.storing.column_types import ARROW_TYPES, ColumnType

_MAX_RANK = 31
_KINDS = {arrow: kind for kind, arrow in ARROW_TYPES.items()}


class JsonColumnType(ColumnType):
    """The type of a JSON column.

    Lists become arrays if only their first dimension varies. Values that fit no single type are
    stored as JSON text.
    """

    def __init__(self) -> None:
        super().__init__()
        self._first_misfit: int | None = None  # the line of the first value that does not fit
        self._has_items = False

    @property
    def is_json(self) -> bool:
        return self._first_misfit is not None

    def see(self, cells: Cells, lines: Numbers) -> None:
        if not isinstance(cells, list) and (self.is_json or self._all_fit(cells.drop_null())):
            self.filled += len(cells) - cells.null_count
            return
        for cell, line in zip(listed(cells), lines.tolist(), strict=True):
            if cell is None:
                continue
            if self._first_misfit is None and not self._fits(cell):
                self._first_misfit, self.kinds, self.shape = line, {str}, ()
            self.filled += 1

    def values(self, cells: Cells) -> pa.Array:
        if self.is_json:
            return as_json(cells)
        whole = ARROW_TYPES[self.kind]
        for _ in self.shape:
            whole = pa.list_(whole)
        return pa.array(cells, whole) if isinstance(cells, list) else cells.cast(whole)

    def note(self, place: Callable[[int], str]) -> str | None:
        if self._first_misfit is None:
            return None
        return f"{place(self._first_misfit)} fits no one type, so values are stored as their JSON"

    def _all_fit(self, items: pa.Array) -> bool:
        """Returns True only if the cells match the type seen so far. If not, changes no state."""
        if not len(items):
            return True
        for length in self.shape:
            if not pa.types.is_list(items.type):
                return False
            if length is not None and pc.not_equal(items.value_lengths(), length).true_count:
                return False
            if (items := items.flatten()).null_count:
                return False
        kind = _KINDS.get(items.type)
        if kind not in self.kinds or (kind is int and float in self.kinds):
            return False
        if kind in (int, float):
            self.see_numbers(items)
        return True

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
            self.see_integers([item for item in items if type(item) is int])
        if float in kinds:
            for item in items:
                if type(item) is float:
                    self.see_float(item)
        self.kinds |= kinds
        return self.kind is not str or self.kinds <= {str}

    def _takes_shape(self, shape: list[int]) -> bool:
        if 0 in shape[1:] or len(shape) > _MAX_RANK:
            return False
        if self.filled and bool(shape) != bool(self.shape):
            return False
        if shape == [0]:  # an empty list says nothing about the other dimensions
            self.shape = (None, *self.shape[1:])
        elif shape:
            if self._has_items and tuple(shape[1:]) != self.shape[1:]:
                return False
            is_fixed = not self.filled or self.shape[0] == shape[0]
            self.shape, self._has_items = (shape[0] if is_fixed else None, *shape[1:]), True
        return True


def as_json(cells: Cells) -> pa.Array:
    """Converts the cells to JSON text. Strings and nulls are left unchanged."""
    return pa.array(map(_as_text, listed(cells)), pa.string(), size=len(cells))


def _as_text(cell: Any) -> str | None:
    if cell is None or type(cell) is str:
        return cell
    return json.dumps(cell, ensure_ascii=False, default=str)
