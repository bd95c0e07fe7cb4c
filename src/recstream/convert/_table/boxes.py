"""Lists a table that has one row per box, or one row of Turi Create annotations per image."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

from recstream._fields.box_forms import LAYOUTS, ROTATED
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
from recstream.convert._table.json_text import parsed
from recstream.convert._table.layout import Layout
from recstream.convert._table.reading.rows import Row
from recstream.convert._table.reading.table import Table

_DECISIVE = 100  # stop counting once one meaning of width and height leads by this many rows
_OWN_SIZES = "width and height are those of the boxes, not of the images, and are not used"
_TURI = '{"label": "cat", "coordinates": {"x": 9, "y": 9, "width": 4, "height": 4}}'


class BoxTable:
    """The listing of a table of boxes. An invalid cell makes its image a bad input.

    If the layout has no class column, every box gets the class `only_class`.
    """

    def __init__(self, table: Table, layout: Layout, finder: Finder, only_class: str) -> None:
        assert layout.file
        self.annotations = Annotations(finder.tree, Path(table.file_of(0).path).parent)
        self._table, self._layout, self._finder = table, layout, finder
        self._file_column, self._only_class = layout.file, only_class
        own = [layout.annotations] if layout.annotations else [layout.label, *layout.box]
        self.columns = [layout.file, *filter(None, own), *layout.size]  # the columns that are read
        self._marks = {name: Marks() for name in self.columns}
        self._by_name: dict[str, int] = {}  # each image's index
        self._by_file: dict[str, int] = {}
        self._files: list[str] = []
        self._lines: list[int] = []  # the line of each image's first row
        self.rows: list[int] = []  # the row number of each image's first row
        self._sizes: dict[int, tuple[float, float]] = {}
        self._has_own_sizes = self._sizes_are_of_boxes()
        for row_number, row in enumerate(table.sound_rows(self.columns)):
            self._add(row)
            if len(self.rows) < len(self._files):
                self.rows.append(row_number)
        for index, (file, line) in enumerate(zip(self._files, self._lines, strict=True)):
            size = self._sizes.get(index, (0, 0))
            self.annotations.add_image(file, table.file_of(line).name, size)
        for index, problem in finder.settle(Path(table.name), self.annotations.names).items():
            self._reject(index, self._lines[index], problem)
        self.notes = check_marks(table, self._marks) + finder.notes()
        self.notes += [_OWN_SIZES] * self._has_own_sizes

    def _sizes_are_of_boxes(self) -> bool:
        """Returns whether width and height describe the boxes, as some tools write them.

        A box that fills its image is evidence for neither meaning.
        """
        lead = 0
        for row in self._table.sound_rows(self.columns) if self._layout.size[1:] else ():
            try:
                values = [*self._corners(row), *self._numbers(row, self._layout.size)]
            except ValueError:
                continue
            left, top, right, bottom, width, height = values
            if not all(map(math.isfinite, values)) or min(width, height) <= 0:
                continue
            # Allow one pixel, because sizes may be rounded or may include both edges.
            if abs(right - left - width) > 1 or abs(bottom - top - height) > 1:
                lead -= 1
            elif right > width + 1 or bottom > height + 1:
                lead += 1
            if abs(lead) == _DECISIVE:
                break
        return lead > 0

    def _add(self, row: Row) -> None:
        name = cell_text(row.cells[self._file_column])
        if not name:
            problem = f"column {self._file_column!r} names no file; fill it in"
            raise self._table.error(row.line, problem)
        index = self._image(name, row)
        try:
            turi = self._layout.annotations
            boxes = _turi(row.cells[turi]) if turi else self._box(row)
            size = self._size(row)
        except ValueError as error:
            self._reject(index, row.line, str(error))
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
                self._lines.append(row.line)
            if problem:
                self._reject(new, row.line, problem)
        return self._by_name[name]

    def _reject(self, index: int, line: int, problem: str) -> None:
        is_elsewhere = self._table.file_of(line) is not self._table.file_of(self._lines[index])
        place = self._table.place(line, alone=is_elsewhere)
        self.annotations.errors.setdefault(index, f"{place}: {problem}")

    def _numbers(self, row: Row, columns: list[str]) -> list[float]:
        return [self._number(row.cells[column], column, row.line) for column in columns]

    def _number(self, cell: Any, column: str, line: int | None = None) -> float:
        """Parses a number. If `line` is given, also records the number's decimal mark."""
        written = "" if cell is None else str(cell).strip()
        if written.lower() in ABSENT:
            return math.nan
        if not is_number(written):
            raise ValueError(
                f"{preview(cell)} in column {column!r} is not a number; write pixels in plain "
                "digits"
            )
        if isinstance(cell, str) and line:
            self._marks[column].see(written, line)
        return number(written)

    def _size(self, row: Row) -> tuple[float, float] | None:
        size = self._numbers(row, self._layout.size[::-1])
        is_usable = len(size) == 2 and all(0 < side < math.inf for side in size)
        return (size[0], size[1]) if is_usable and not self._has_own_sizes else None

    def _corners(self, row: Row) -> Corners:
        first, *others = columns = self._layout.box
        if others:
            numbers = self._numbers(row, columns)
        else:
            numbers = [self._number(cell, first) for cell in _four(row.cells[first], first)]
        return LAYOUTS[self._layout.box_layout].to_corners(*numbers)

    def _box(self, row: Row) -> list[tuple[str, Corners]]:
        corners, column = self._corners(row), self._layout.label
        if all(map(math.isnan, corners)):
            return []
        if not (label := class_text(row.cells[column]) if column else self._only_class):
            raise ValueError(f"the box has no class; fill in column {column!r}")
        return [(label, corners)]


def _four(cell: Any, column: str) -> list[Any]:
    """Splits a one-cell box into its four values. The cell is a list, or a list printed as text."""
    items = [] if cell is None else cell
    if isinstance(cell, str):
        text = cell.strip().strip("[]()").strip()
        is_absent = text.lower() in ABSENT or text.lower() == "nan"
        items = [] if is_absent else re.split(";" if ";" in text else r"\s*,\s*|\s+", text)
    if isinstance(items, list) and len(items) == 5:
        raise ValueError(f"{preview(cell)} in column {column!r} has five numbers; {ROTATED}")
    if not isinstance(items, list) or len(items) not in (0, 4):
        raise ValueError(
            f"{preview(cell)} in column {column!r} is not one box; write four numbers, as in "
            "[10, 20, 30, 40], and give each box a row"
        )
    return items or [None] * 4


def _turi(cell: Any) -> list[tuple[str, Corners]]:
    if isinstance(cell, str):
        cell = parsed(cell, f"an annotation is of the form {_TURI}") if cell.strip() else None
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
    return label, LAYOUTS["cxcywh"].to_corners(x, y, width, height)
