"""Lists a table with a row for each box, or with Turi Create annotations for each image."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from recstream._fields.boxes import SIDES
from recstream._wording import preview
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.placing import Corners
from recstream.convert._files.finder import Finder
from recstream.convert._table.cells import (
    ABSENT,
    Marks,
    cell_text,
    check_marks,
    class_text,
    is_number,
    number,
)
from recstream.convert._table.json_lines import parsed
from recstream.convert._table.rows import Row, Table

_DECISIVE = 100  # rows by which one reading of width and height must lead to end the count
_OWN_SIZES = "width and height are those of the boxes, not of the images, and are not used"
_TURI = '{"label": "cat", "coordinates": {"x": 9, "y": 9, "width": 4, "height": 4}}'


class BoxTable:
    """A cell that makes no sense makes its image a bad input. `columns` has each role's."""

    def __init__(self, table: Table, columns: Mapping[str, str], finder: Finder) -> None:
        self.annotations = Annotations(finder.root, table.path.parent)
        self._table = table
        self._columns = columns
        self._finder = finder
        self._marks = {name: Marks() for name in columns.values()}
        self._by_name: dict[str, int] = {}  # each image's index
        self._by_file: dict[str, int] = {}
        self._files: list[str] = []
        self.lines: list[int] = []  # each image's first
        self._sizes: dict[int, tuple[float, float]] = {}
        self._has_own_sizes = self._sizes_are_of_boxes()
        for row in table.sound_rows():
            self._add(row)
        for index, file in enumerate(self._files):
            self.annotations.add_image(file, table.path.name, self._sizes.get(index, (0, 0)))
        for index, problem in finder.settle(table.path, self.annotations.names).items():
            self._reject(index, self.lines[index], problem)
        self.notes = check_marks(table, self._marks) + finder.notes()
        self.notes += [_OWN_SIZES] * self._has_own_sizes

    def _sizes_are_of_boxes(self) -> bool:
        """Some tools mean that by width and height. A box that fills its image shows neither."""
        lead = 0
        for row in self._table.sound_rows() if {"width", "height"} <= set(self._columns) else ():
            try:
                values = [self._number(row, role) for role in (*SIDES, "width", "height")]
            except ValueError:
                continue
            left, top, right, bottom, width, height = values
            if not all(map(math.isfinite, values)) or min(width, height) <= 0:
                continue
            # Sizes may be rounded, or count both edges.
            if abs(right - left - width) > 1 or abs(bottom - top - height) > 1:
                lead -= 1
            elif right > width + 1 or bottom > height + 1:
                lead += 1
            if abs(lead) == _DECISIVE:
                break
        return lead > 0

    def _add(self, row: Row) -> None:
        name = cell_text(self._cell(row, "file"))
        if not name:
            column = self._columns["file"]
            raise self._table.error(row.line, f"column {column!r} names no file; fill it in")
        index = self._image(name, row)
        try:
            boxes = self._turi(row) if "annotations" in self._columns else self._box(row)
            size = self._size(row)
        except ValueError as problem:
            self._reject(index, row.line, str(problem))
            return
        if size and (first := self._sizes.setdefault(index, size)) != size:
            self._reject(
                index,
                row.line,
                f"{name} is {size[1]:g} wide and {size[0]:g} high here, but {first[1]:g} and "
                f"{first[0]:g} on an earlier line; width and height must be the image's",
            )
        for label, corners in boxes:
            self.annotations.add_box(index, label, corners)

    def _image(self, name: str, row: Row) -> int:
        if name not in self._by_name:
            file, problem = self._finder.find(name)
            new = len(self._files)
            self._by_name[name] = new if problem else self._by_file.setdefault(file, new)
            if self._by_name[name] == new:
                self._files.append(file)
                self.lines.append(row.line)
            if problem:
                self._reject(new, row.line, problem)
        return self._by_name[name]

    def _reject(self, index: int, line: int, problem: str) -> None:
        self.annotations.errors.setdefault(index, f"line {line}: {problem}")

    def _cell(self, row: Row, role: str) -> Any:
        return row.cells.get(self._columns[role]) if role in self._columns else None

    def _number(self, row: Row, role: str) -> float:
        cell = self._cell(row, role)
        written = "" if cell is None else str(cell).strip()
        if written.lower() in ABSENT:
            return math.nan
        if not is_number(written):
            raise ValueError(
                f"{preview(cell)} in column {self._columns[role]!r} is not a number; write "
                "pixels in plain digits"
            )
        if isinstance(cell, str):
            self._marks[self._columns[role]].see(written, row.line)
        return number(written)

    def _size(self, row: Row) -> tuple[float, float] | None:
        size = self._number(row, "height"), self._number(row, "width")
        is_usable = 0 < size[0] < math.inf and 0 < size[1] < math.inf
        return size if is_usable and not self._has_own_sizes else None

    def _box(self, row: Row) -> list[tuple[str, Corners]]:
        left, top, right, bottom = (self._number(row, side) for side in SIDES)
        if all(map(math.isnan, (left, top, right, bottom))):
            return []
        if not (label := class_text(self._cell(row, "class"))):
            raise ValueError(f"the box has no class; fill in column {self._columns['class']!r}")
        return [(label, (left, top, right, bottom))]

    def _turi(self, row: Row) -> list[tuple[str, Corners]]:
        cell = self._cell(row, "annotations")
        if isinstance(cell, str):
            cell = parsed(cell) if cell.strip() else None
        return list(map(_turi_box, cell if isinstance(cell, list) else [cell] if cell else []))


def _turi_box(annotation: Any) -> tuple[str, Corners]:
    try:
        label, place = class_text(annotation["label"]), annotation["coordinates"]
        values = (place[key] for key in ("x", "y", "width", "height"))
        x, y, width, height = (math.nan if value is None else float(value) for value in values)
    except (KeyError, TypeError, ValueError, OverflowError):
        label = ""
    if not label:
        raise ValueError(f"an annotation is not of the form {_TURI}")
    return label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
