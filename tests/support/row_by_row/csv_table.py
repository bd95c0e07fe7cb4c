"""A table of separated values, as spreadsheets, pandas and annotation tools save them."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from recstream._wording import counted, preview
from recstream.convert._files.text import not_utf8
from recstream.convert._table.reading.csv_header import csv, find_header
from recstream.errors import SourceError
from support.row_by_row.rows import MAX_COLUMNS, MAX_ROW, Row, Table

_SAMPLE = 1 << 18  # characters
_UNNAMED = re.compile(r"(Unnamed: 0(\.[0-9]+)*)?")
_QUOTING = 'put a cell that has a quote in quotes, and double its own, as in "5"" nail"'


class CsvTable(Table):
    is_text = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        header = find_header(self._first_lines())
        if header is None:
            raise SourceError(f"{path} is empty")
        self._line = header.skipped + 1
        if header.is_data:
            raise self.error(
                self._line,
                f"{preview(header.separator.join(header.cells))} looks like data; add a first "
                "line that names the columns",
            )
        self._separator = header.separator
        self.suggests_commas = header.separator == ";"
        self._header = [cell.strip() for cell in header.cells]
        if len(self._header) > MAX_COLUMNS:
            raise self.error(self._line, f"there are over {MAX_COLUMNS:,} columns")
        self._notes = [f"passed over {preview(title)}, above the header" for title in header.titles]
        self._repeats = 0
        text = next(islice(_Lines(self), header.skipped, None))
        self._is_spaced = f"{header.separator} " in text

        names = list(self._header)
        self._dropped = 0  # leading columns
        while len(names) > 1 and _UNNAMED.fullmatch(names[0]):
            indexes = (row[self._dropped].strip() for row in header.rows if row[self._dropped :])
            if not all(index.isdigit() or not index for index in indexes):
                names[0] = names[0] or "index"
                break
            self._dropped += 1
            del names[0]
        if self._dropped:
            self._notes.append("the first column is taken for a pandas index, and is not written")
        self._names = list(filter(None, names))
        self._unnamed = dict.fromkeys(n for n, name in enumerate(names, self._dropped) if not name)
        self._needed = len(self._header) - next(n for n, name in enumerate(names[::-1]) if name)
        ((name, times),) = Counter(self._names).most_common(1)
        if times > 1:
            raise self.error(self._line, f"{times} columns are named {name!r}; rename them")

    def rows(self) -> Iterator[Row]:
        lines = _Lines(self)
        feed = iter(lines)
        for _ in range(self._line - 1):
            next(feed)
            lines.begin_row()
        self._repeats = -1  # for the header itself
        try:
            for values in self._reader(feed):
                line, start, size = lines.begin_row()
                if self._is_header(values):
                    self._repeats += 1
                elif any(map(str.strip, values)):
                    try:
                        row = Row(line, start, size, self._named(values))
                    except ValueError as problem:
                        row = Row(line, start, size, {}, str(problem))
                    yield row
        except csv.Error as error:
            fault = "a quote is never closed" if "end of data" in str(error) else error
            raise self.error(lines.row_line, f"{fault}; {_QUOTING}") from error

    def notes(self) -> list[str]:
        repeats = f"passed over {counted(self._repeats, 'repeat')} of the header"
        return self._notes + [repeats] * (self._repeats > 0)

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Hides each NUL from the csv module, which refuses it on Python 3.10."""
        lines = (line.replace("\0", "\udfff") for line in lines)
        options = {"delimiter": self._separator, "skipinitialspace": self._is_spaced}
        for row in csv.reader(lines, strict=True, **options):
            yield [cell.replace("\udfff", "\0") for cell in row]

    def _is_header(self, values: list[str]) -> bool:
        """Files that were joined have it again. In a single column, it may be a value."""
        if self._repeats < 0:
            return True
        if len(self._names) < 2 or not values:
            return False
        if values[0].lstrip("\ufeff").strip() != self._header[0]:
            return False
        return [value.strip() for value in values[1:]] == self._header[1:]

    def _named(self, values: list[str]) -> dict[str, str]:
        if len(values) != len(self._header) or self._unnamed:
            self._check_width(values)
            values = [value for n, value in enumerate(values) if n not in self._unnamed]
        return dict(zip(self._names, values[self._dropped :], strict=False))

    def _check_width(self, values: list[str]) -> None:
        width = len(self._header)
        if len(values) < self._needed:
            cure = f"end it with a {self._separator!r} for each empty cell"
        elif any(map(str.strip, values[width:])):
            cure = (
                f"put quotes around a cell that has a {self._separator!r}, or remove what is "
                "above the real header"
            )
        else:
            for number in self._unnamed:
                if number < len(values) and values[number].strip():
                    value = preview(values[number])
                    raise ValueError(f"{value} is in column {number + 1}; give that a name")
            return
        raise ValueError(
            f"{preview(self._separator.join(values))} has {counted(len(values), 'cell')}, but "
            f"the header on line {self._line} has {width}; {cure}"
        )

    def _first_lines(self) -> list[str]:
        lines, sample, size = _Lines(self), [], 0
        for text in lines:
            lines.begin_row()
            sample.append(text)
            if (size := size + len(text)) > _SAMPLE:
                break
        if sample and "\0" in sample[0]:
            raise not_utf8(self.path)
        return sample


class _Lines:
    """One pass over a file's lines, which knows where the current row began."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._line = self.row_line = 1
        self._offset = self._row_offset = 0

    def begin_row(self) -> tuple[int, int, int]:
        """Returns the line, the offset and the size of the row that has ended."""
        ended = self.row_line, self._row_offset, self._offset - self._row_offset
        self.row_line, self._row_offset = self._line, self._offset
        return ended

    def __iter__(self) -> Iterator[str]:
        path = self._table.path
        with path.open("rb") as start:
            self._offset = self._row_offset = 3 if start.read(3) == codecs.BOM_UTF8 else 0
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                for text in iter(partial(file.readline, MAX_ROW + 1), ""):
                    self._line += 1
                    self._offset += len(text) if text.isascii() else len(text.encode())
                    if self._offset - self._row_offset > MAX_ROW:
                        problem = f"the row is over {MAX_ROW >> 20} MiB; is a quote never closed?"
                        raise self._table.error(self.row_line, problem)
                    yield text
        except UnicodeDecodeError as error:
            raise not_utf8(path) from error
