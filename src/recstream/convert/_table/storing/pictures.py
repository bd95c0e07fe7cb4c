"""The parts of a record that hold an image or its class."""

from __future__ import annotations

import os
from array import array
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recstream import Image
from recstream._wording import preview
from recstream.convert._classes.ids import DROPPED, Classes
from recstream.convert._engine import Request, Strata
from recstream.convert._files.finder import Finder
from recstream.convert._images.classification import label_field
from recstream.convert._table.cells import cell_text, class_text, is_number, number
from recstream.convert._table.classes import TableClasses
from recstream.convert._table.reading.rows import Batch, Cells, Mask, Numbers, listed
from recstream.convert._table.reading.table import Table
from recstream.convert._table.storing.parts import Part, Problems
from recstream.errors import SourceError

_NO_LEVEL = -1


class NamedImages(Part):
    """The image files that a column names."""

    is_exact = True

    def __init__(self, key: str, column: str, table: Table, finder: Finder, image: Image) -> None:
        super().__init__(key)
        self.entry = image
        self._column, self._table, self._finder = column, table, finder

    def see(self, batch: Batch) -> None:
        self.values(batch.sound, problems := Problems())
        self.is_flawed |= bool(problems)

    def settle(self, rows: int) -> list[str]:
        self._finder.settle(Path(self._table.name))
        self.is_flawed |= self._finder.has_doubts
        return self._finder.notes()

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        paths = []
        for row, name in enumerate(map(cell_text, listed(batch.cells(self._column)))):
            nameless = "", f"column {self._column!r} names no file; fill it in"
            file, problem = self._finder.find(name) if name else nameless
            paths.append(os.fsencode(file))
            if problem:
                problems.setdefault(row, problem)
        return pa.array(paths, pa.binary())

    def for_writer(self, values: pa.Array) -> Any:
        return list(map(self._finder.tree.file, values.to_pylist()))


class Pixels(Part):
    """An image stored with one column per pixel value, in row-major order."""

    def __init__(self, key: str, columns: list[str], shape: tuple[int, ...], image: Image) -> None:
        super().__init__(key)
        self.entry = image
        self._columns, self._shape = columns, shape

    def see(self, batch: Batch) -> None:
        self.is_flawed = self.is_flawed or bool((self._levels(batch.sound) == _NO_LEVEL).any())

    def settle(self, rows: int) -> list[str]:
        first, last = self._columns[0], self._columns[-1]
        return [f"the columns {first} to {last} are an image of {'x'.join(map(str, self._shape))}"]

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        levels = self._levels(batch)
        for row in np.flatnonzero(levels.min(axis=1) == _NO_LEVEL).tolist():
            name = self._columns[levels[row].argmin()]
            (cell,) = listed(batch.cells(name)[row : row + 1])
            problem = f"{preview(cell)} in column {name!r} is not a pixel value from 0 to 255"
            problems.setdefault(row, problem)
        flat = levels.astype(np.uint8, order="C").ravel()
        return pa.FixedSizeListArray.from_arrays(pa.array(flat), len(self._columns))

    def for_writer(self, values: pa.Array) -> Any:
        return values.flatten().to_numpy().reshape(-1, *self._shape)

    def _levels(self, batch: Batch) -> np.ndarray:
        """Returns the pixel values, by row and column.

        There are many columns, so they are parsed as one array if they all have the same type.
        """
        columns = [batch.cells(name) for name in self._columns]
        is_alike = len({getattr(cells, "type", n) for n, cells in enumerate(columns)}) == 1
        groups = [pa.concat_arrays(columns)] if is_alike and columns[1:] else columns
        levels = []
        for cells in groups:
            distinct, numbers = _distinct(cells)
            levels.append(np.array(list(map(_level, distinct)), np.int16).take(numbers))
        return np.concatenate(levels).reshape(len(columns), len(batch)).T


class ClassPart(Part):
    """A part that holds each row's class. The engine uses it for class counts and stratifying."""

    classes: Classes
    is_counted = True  # only one class part of a table is counted

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self._ids: Any = array("i")  # the class id of each row

    def strata(self) -> Strata:
        names = {id_: name for name, id_ in self.classes.ids.items()}
        return Strata(np.asarray(self._ids), {-1: "", DROPPED: "", **names})

    def wanted(self) -> Mask | None:
        wanted: Mask = np.asarray(self._ids, np.int64) != DROPPED
        return None if wanted.all() else wanted

    def counts(self, rows: Mask) -> Mapping[int, int]:
        ids, counts = np.unique(np.asarray(self._ids)[rows], return_counts=True)
        return dict(zip(ids.tolist(), counts.tolist(), strict=True))


class NamedClasses(ClassPart):
    """A column of class names or numbers, read as in a table of files and labels."""

    is_exact = True

    def __init__(
        self,
        key: str,
        column: str,
        table: Table,
        request: Request,
        given: Classes | None,
        start: int,
    ) -> None:
        super().__init__(key)
        self._column, self._table, self._format = column, table, request.format
        self._edit = request.edit
        self._given, self._start = given, start
        self._met: dict[str, int] = {}

    def see(self, batch: Batch) -> None:
        self._ids.frombytes(self._numbers(batch).astype(np.intc).tobytes())

    def settle(self, rows: int) -> list[str]:
        self.classes = classes = TableClasses(
            self._table.path, self._met, self._given, self._start, self._edit
        )
        if not classes.ids:
            raise SourceError(f"{self._table.path} has no class in its column {self._column!r}")
        self.entry = label_field(classes.ids, self._format)
        found = [classes.find(name) if name else None for name in self._met]
        nameless = f"column {self._column!r} is empty; give the row a class"
        self._problems = {
            number: classes.why_unknown(name) if name else nameless
            for name, number in self._met.items()
            if found[number] is None
        }
        self.is_flawed = bool(self._problems)
        self._found = np.array([-1 if id_ is None else id_ for id_ in found], np.int64)
        self._ids = self._found[np.asarray(self._ids)]
        return classes.notes

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        numbers = self._numbers(batch)
        for row in np.flatnonzero(np.isin(numbers, list(self._problems))).tolist():
            problems.setdefault(row, self._problems[numbers[row]])
        return pa.array(self._found[numbers])

    def _numbers(self, batch: Batch) -> Numbers:
        distinct, numbers = _distinct(batch.cells(self._column))
        met = [self._met.setdefault(class_text(cell), len(self._met)) for cell in distinct]
        return np.array(met, np.int64).take(numbers)


def _distinct(cells: Cells) -> tuple[list[Any], Numbers]:
    """Returns a list of values, distinct where possible, and each cell's index in that list."""
    if isinstance(cells, list) or pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return listed(cells), np.arange(len(cells))
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _level(cell: Any) -> int:
    value = number(text) if is_number(text := cell_text(cell)) else _NO_LEVEL
    return int(value) if 0 <= value <= 255 and value % 1 == 0 else _NO_LEVEL
