"""Lists a table of files and their classes."""

from __future__ import annotations

from array import array
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from recstream import Image, RecordError, RecordWriter
from recstream._formats.base import Format
from recstream.convert._classes.ids import Classes
from recstream.convert._classes.names import Edit
from recstream.convert._engine import Indexes, each
from recstream.convert._files.explorer import File
from recstream.convert._files.finder import Finder
from recstream.convert._files.listing import repeats
from recstream.convert._files.names import Names
from recstream.convert._images.classification import Classification, Labelled
from recstream.convert._report import Finding
from recstream.convert._table.cells import cell_text, class_text
from recstream.convert._table.classes import TableClasses
from recstream.convert._table.reading.table import Table
from recstream.errors import SourceError

_REPEATED = "rows that repeat a file, kept"


class LabelTable(Classification):
    def __init__(
        self,
        table: Table,
        file_column: str,
        class_column: str,
        finder: Finder,
        classes: Classes | None,
        start: int,
        edit: Edit,
        format: Format,
        image: Image,
    ) -> None:
        self._table = table
        self._files, self._lines = Names(), array("q")
        self._problems: dict[int, str] = {}
        met: dict[str, int] = {}
        numbers = array("i")
        for index, row in enumerate(table.rows([file_column, class_column])):
            name = cell_text(row.cells[file_column])
            label = class_text(row.cells[class_column])
            file, problem = finder.find(name) if name else ("", None)
            if not name or not label:
                problem = f"column {class_column if name else file_column!r} is empty; fill it in"
            if problem:
                self._problems[index] = row.problem or problem
            self._files.append(file)
            self._lines.append(row.line)
            numbers.append(met.setdefault(label, len(met)))
        self._problems = finder.settle(Path(table.name), self._files) | self._problems
        classes = TableClasses(table.path, met, classes, start, edit)
        self.notes = table.notes() + finder.notes() + classes.notes
        if not classes.ids:
            raise SourceError(f"{table.path} has no class in its column {class_column!r}")
        unknown = {
            number: classes.why_unknown(label)
            for label, number in met.items()
            if classes.find(label) is None
        }
        for index in np.flatnonzero(np.isin(numbers, list(unknown))).tolist():
            self._problems.setdefault(index, unknown[numbers[index]])
        ids = np.array([classes.find(name) or 0 for name in met], np.int64)
        labels = ids[np.asarray(numbers)]
        listed = Labelled(finder.tree, self._files, range(len(labels)), classes, labels)
        super().__init__(listed, format, image)
        self.columns = table.columns(table.names)
        self.listing_findings = _repeated(table, self._files, self._lines, self._problems)

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        self.files.feed(writer, each(chunks), self.record)

    def record(self, index: int, file: File) -> dict[str, Any]:
        if index in self._problems:
            raise self._error(index)
        return super().record(index, file)

    def known_errors(self) -> Iterator[RecordError]:
        return (
            self._error(n) for n in sorted(self._problems) if self.wanted is None or self.wanted[n]
        )

    def _error(self, index: int) -> RecordError:
        return self._table.bad_input(self._lines[index], self._problems[index])


def _repeated(
    table: Table, files: Names, lines: array[int], bad: Container[int]
) -> Iterator[Finding]:
    for index in repeats(array("q", map(hash, files))):
        if index not in bad:
            file, place = table.file_of(lines[index]), table.place(lines[index], alone=False)
            yield Finding(_REPEATED, file.name, f"{place}: {files.text(index)}")
