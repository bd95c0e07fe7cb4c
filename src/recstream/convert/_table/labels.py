"""Lists a table of files and their classes, and numbers the classes of a table."""

from __future__ import annotations

import os
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from recstream import Image, RecordError, RecordWriter
from recstream.convert._classes.ids import Classes
from recstream.convert._files.finder import Finder
from recstream.convert._files.listing import Names
from recstream.convert._files.repeats import repeats
from recstream.convert._images.classification import Classification
from recstream.convert._images.layout import Layout
from recstream.convert._running.errors import SourceError
from recstream.convert._running.order import Indexes
from recstream.convert._running.source import Finding, each
from recstream.convert._table.roles import text
from recstream.convert._table.rows import Table

_REPEATED = "rows that repeat a file, kept"
_ID = re.compile(r"(0|[1-9][0-9]{0,8})(?:\.0)?")  # pandas writes 3.0 in a column with gaps


def classes_of(names: Collection[str], start: int | None, usual: int) -> Classes:
    """Classes that are numbers keep them, so that a split may lack one. If there is a 0 where ids
    start from 1, all move up.
    """
    ids = {name: int(match[1]) for name in names if (match := _ID.fullmatch(name))}
    if start is not None or not ids or len(set(ids.values())) < len(names):
        return Classes.found(names, usual if start is None else start)
    shift = max(0, usual - min(ids.values()))
    return Classes(
        {name: ids[name] + shift for name in sorted(ids, key=ids.__getitem__)}, "the table"
    )


class LabelTable(Classification):
    """`columns` has the column of the "file" and of the "class"."""

    def __init__(
        self,
        table: Table,
        columns: Mapping[str, str],
        finder: Finder,
        classes: Classes | None,
        start: int | None,
        format: str,
        image: Image,
    ) -> None:
        self._table = table
        self._files, self._lines = Names(), array("I")
        self._problems: dict[int, str] = {}
        met: dict[str, int] = {}
        numbers = array("i")
        for index, row in enumerate(table.rows()):
            name, label = (text(row.cells.get(columns[role])) for role in ("file", "class"))
            file, problem = finder.find(name) if name else ("", None)
            if not name or not label:
                problem = f"column {columns['class' if name else 'file']!r} has no name; give one"
            elif classes and classes.find(label) is None:
                problem = classes.why_unknown(label)
            if problem:
                self._problems[index] = row.problem or problem
            self._files.extend(b"", [os.fsencode(file)])
            self._lines.append(row.line)
            numbers.append(met.setdefault(label, len(met)))
        finder.check(table.path)
        classes = classes or classes_of(list(filter(None, met)), start, usual=0)
        if not classes.ids:
            raise SourceError(f"{table.path} has no class in its column {columns['class']!r}")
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
        return map(self._error, self._problems)

    def findings(self) -> Iterator[Finding]:
        for index in repeats(array("q", map(hash, self._files))):
            if index not in self._problems:
                detail = f"line {self._lines[index]}: {self._files.text(index)}"
                yield Finding(_REPEATED, self._table.path.name, detail)

    def notes(self) -> list[str]:
        return self._table.notes()

    def _error(self, index: int) -> RecordError:
        reason = f"line {self._lines[index]}: {self._problems[index]}"
        return RecordError(reason, source=str(self._table.path))
