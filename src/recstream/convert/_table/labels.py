"""Lists a table of files and their classes."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from recstream import Image, RecordError, RecordWriter
from recstream.convert._classes.ids import Classes
from recstream.convert._files.finder import Finder
from recstream.convert._files.listing import Names
from recstream.convert._files.repeats import repeats
from recstream.convert._images.classification import Classification
from recstream.convert._images.layout import Layout
from recstream.convert._running.order import Indexes
from recstream.convert._running.report import Finding
from recstream.convert._running.source import each
from recstream.convert._table.classes import TableClasses
from recstream.convert._table.roles import class_text, text
from recstream.convert._table.rows import Table
from recstream.errors import SourceError

_REPEATED = "rows that repeat a file, kept"


class LabelTable(Classification):
    """`columns` has the column of the "file" and of the "class"."""

    def __init__(
        self,
        table: Table,
        columns: Mapping[str, str],
        finder: Finder,
        classes: Classes | None,
        start: int,
        format: str,
        image: Image,
    ) -> None:
        self._table = table
        self._files, self._lines = Names(), array("I")
        self._problems: dict[int, str] = {}
        met: dict[str, int] = {}
        numbers = array("i")
        for index, row in enumerate(table.rows()):
            name = text(row.cells.get(columns["file"]))
            label = class_text(row.cells.get(columns["class"]))
            file, problem = finder.find(name) if name else ("", None)
            if not name or not label:
                problem = f"column {columns['class' if name else 'file']!r} has no name; give one"
            if problem:
                self._problems[index] = row.problem or problem
            self._files.extend(b"", [os.fsencode(file)])
            self._lines.append(row.line)
            numbers.append(met.setdefault(label, len(met)))
        self._problems = finder.settle(table.path, self._files) | self._problems
        classes = TableClasses(table.path, met, classes, start)
        self._notes = table.notes() + finder.notes() + classes.notes
        if not classes.ids:
            raise SourceError(f"{table.path} has no class in its column {columns['class']!r}")
        unknown = {
            number: classes.why_unknown(label)
            for label, number in met.items()
            if classes.find(label) is None
        }
        for index in np.flatnonzero(np.isin(numbers, list(unknown))).tolist():
            self._problems.setdefault(index, unknown[numbers[index]])
        ids = np.array([classes.find(name) or 0 for name in met], np.int64)
        layout = Layout(range(len(numbers)), classes, ids[np.asarray(numbers)])
        super().__init__("table", finder.root, self._files, layout, format, image)

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        def record(index: int) -> object:
            if index in self._problems:
                raise self._error(index)
            return self.record(index)

        writer.write_many(each(chunks), record)

    def known_errors(self) -> Iterator[RecordError]:
        return map(self._error, sorted(self._problems))

    def listing_findings(self) -> Iterator[Finding]:
        for index in repeats(array("q", map(hash, self._files))):
            if index not in self._problems:
                detail = f"line {self._lines[index]}: {self._files.text(index)}"
                yield Finding(_REPEATED, self._table.path.name, detail)

    def notes(self) -> list[str]:
        return self._notes

    def _error(self, index: int) -> RecordError:
        reason = f"line {self._lines[index]}: {self._problems[index]}"
        return RecordError(reason, source=str(self._table.path))
