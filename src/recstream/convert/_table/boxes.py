"""Lists a table with a row for each box, or with Turi Create annotations for each image."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.repair import Corners
from recstream.convert._files.finder import Finder
from recstream.convert._table.json_lines import parsed
from recstream.convert._table.numbers import ABSENT, Marks, check_marks, is_number, number
from recstream.convert._table.roles import SIDES, text
from recstream.convert._table.rows import Row, Table
from recstream.errors import _preview

_TURI = '{"label": "cat", "coordinates": {"x": 9, "y": 9, "width": 4, "height": 4}}'


class BoxTable:
    """A cell that makes no sense makes its image a bad input. `columns` has each role's."""

    def __init__(self, table: Table, columns: Mapping[str, str], finder: Finder) -> None:
        self.annotations = Annotations(finder.root, table.path.parent)
        self._table = table
        self._columns = columns
        self._finder = finder
        self._marks = {name: Marks() for name in columns.values()}
        self._indexes: dict[str, int] = {}  # by a name as written, and as found
        for row in table.sound_rows():
            self._add(row)
        finder.check(table.path)
        self.notes = check_marks(table, self._marks)

    def _add(self, row: Row) -> None:
        name = text(self._cell(row, "file"))
        if not name:
            column = self._columns["file"]
            raise self._table.error(row.line, f"column {column!r} names no file; fill it in")
        try:
            boxes = self._turi(row) if "annotations" in self._columns else self._box(row)
            size = self._size(row, boxes)
        except ValueError as problem:
            self._reject(self._image(name, (0, 0), row), row, str(problem))
            return
        index = self._image(name, size, row)
        first = self.annotations.declared_size(index)
        if all(size) and first not in (None, size):
            assert first is not None
            self._reject(
                index,
                row,
                f"{name} is {size[1]:g} wide and {size[0]:g} high here, but {first[1]:g} and "
                f"{first[0]:g} on an earlier line; width and height must be the image's",
            )
        for label, corners in boxes:
            self.annotations.add_box(index, label, corners)

    def _image(self, name: str, size: tuple[float, float], row: Row) -> int:
        if name not in self._indexes:
            file, problem = self._finder.find(name)
            if file not in self._indexes:
                self._indexes[file] = self.annotations.add_image(file, self._table.path.name, size)
            self._indexes[name] = self._indexes[file]
            if problem:
                self._reject(self._indexes[name], row, problem)
        return self._indexes[name]

    def _reject(self, index: int, row: Row, problem: str) -> None:
        self.annotations.errors.setdefault(index, f"line {row.line}: {problem}")

    def _cell(self, row: Row, role: str) -> Any:
        return row.cells.get(self._columns[role]) if role in self._columns else None

    def _number(self, row: Row, role: str) -> float:
        cell = self._cell(row, role)
        written = "" if cell is None else str(cell).strip()
        if written.lower() in ABSENT:
            return math.nan
        if not is_number(written):
            raise ValueError(
                f"{_preview(cell)} in column {self._columns[role]!r} is not a number; write "
                "pixels in plain digits"
            )
        if isinstance(cell, str):
            self._marks[self._columns[role]].see(written, row.line)
        return number(written)

    def _size(self, row: Row, boxes: list[tuple[str, Corners]]) -> tuple[float, float]:
        height, width = self._number(row, "height"), self._number(row, "width")
        for _, (left, top, right, bottom) in boxes:
            # Some tools mean the box's own size. Either way, the file's will do.
            if math.isclose(right - left, width) and math.isclose(bottom - top, height):
                return 0, 0
        return (height, width) if height > 0 and width > 0 else (0, 0)

    def _box(self, row: Row) -> list[tuple[str, Corners]]:
        left, top, right, bottom = (self._number(row, side) for side in SIDES)
        if all(map(math.isnan, (left, top, right, bottom))):
            return []
        if not (label := text(self._cell(row, "class"))):
            raise ValueError(f"the box has no class; fill in column {self._columns['class']!r}")
        return [(label, (left, top, right, bottom))]

    def _turi(self, row: Row) -> list[tuple[str, Corners]]:
        cell = self._cell(row, "annotations")
        if isinstance(cell, str):
            cell = parsed(cell) if cell.strip() else None
        return list(map(_turi_box, cell if isinstance(cell, list) else [cell] if cell else []))


def _turi_box(annotation: Any) -> tuple[str, Corners]:
    try:
        label, place = text(annotation["label"]), annotation["coordinates"]
        values = (place[key] for key in ("x", "y", "width", "height"))
        x, y, width, height = (math.nan if value is None else float(value) for value in values)
    except (KeyError, TypeError, ValueError, OverflowError):
        label = ""
    if not label:
        raise ValueError(f"an annotation is not of the form {_TURI}")
    return label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
