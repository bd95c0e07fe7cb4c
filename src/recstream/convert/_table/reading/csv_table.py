"""Reads CSV and similar files, as spreadsheets, pandas and annotation tools save them.

pyarrow splits the ordinary rows into text cells. The few rows that may be empty, a repeated header
or a bad input are examined one by one in Python.
"""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recstream._wording import counted, preview
from recstream.convert._files.text import not_utf8
from recstream.convert._table.cells import MAX_COLUMNS, MAX_ROW, ROW_TOO_LONG, SPACES
from recstream.convert._table.reading.csv_header import find_header, split_rows
from recstream.convert._table.reading.csv_rows import Rows
from recstream.convert._table.reading.files import TableFile
from recstream.convert._table.reading.rows import PIECE, Batch, Mask, Pieces, Reader, as_mask
from recstream.errors import SourceError

_SAMPLE = 1 << 18  # characters
# Bytes per column. Each column of a batch has a fixed cost, so wide tables use larger pieces.
_PIECE_OF_A_COLUMN = 1 << 13
_SPARE_CELLS = 64  # rows with more empty cells than this beyond the header take the slow path
_UNIT_SEPARATOR = "\x1f"  # replaces a separator that is not ASCII
_UNNAMED = re.compile(r"(Unnamed: 0(\.[0-9]+)*)?")
_QUOTING = 'put a cell that has a quote in quotes, and double its own, as in "5"" nail"'


class CsvTable(Reader):
    title = "CSV"
    is_text = True
    names: list[str]

    def __init__(self, file: TableFile) -> None:
        super().__init__(file)
        lines = self._first_lines()
        header = find_header(lines)
        if header is None:
            raise SourceError(f"{file.path} is empty")
        self._line = header.skipped + 1
        if header.is_data:
            raise self.error(
                self._line,
                f"{preview(header.separator.join(header.cells))} looks like data; add a first "
                "line that names the columns",
            )
        self.separator = header.separator
        self._delimiter = header.separator if header.separator.isascii() else _UNIT_SEPARATOR
        self._header = [cell.strip() for cell in header.cells]
        if len(self._header) > MAX_COLUMNS:
            raise self.error(self._line, f"there are over {MAX_COLUMNS:,} columns")
        self._notes = [f"passed over {preview(title)}, above the header" for title in header.titles]
        self._repeats = 0
        self._start = len("".join(lines[: header.skipped]).encode())
        self._is_spaced = f"{header.separator} " in lines[header.skipped]

        names, dropped = list(self._header), 0  # `dropped` counts leading index columns
        while len(names) > 1 and _UNNAMED.fullmatch(names[0]):
            indexes = (row[dropped].strip() for row in header.rows if row[dropped:])
            if not all(index.isdigit() or not index for index in indexes):
                names[0] = names[0] or "index"
                break
            dropped += 1
            del names[0]
        if dropped:
            self._notes.append("the first column is taken for a pandas index, and is not written")
        self.names = list(filter(None, names))
        self._named = [number for number, name in enumerate(names, dropped) if name]
        self._unnamed = [number for number, name in enumerate(names, dropped) if not name]
        ((name, times),) = Counter(self.names).most_common(1)
        if times > 1:
            raise self.error(self._line, f"{times} columns are named {name!r}; rename them")

    def batches(self, exact: bool) -> Iterator[Batch]:
        repeats, width = 0, len(self._header)
        for rows, line in self._pieces():
            is_left = rows.are_filled()
            is_left[0] &= line > self._line
            try:
                cells = self._split(rows, is_ordinary := is_left, width)
            except pa.ArrowInvalid:
                width = self._usual_width(widths := rows.widths())
                cells = self._split(rows, is_ordinary := is_left & (widths == width), width)
            numbers = np.flatnonzero(is_ordinary)
            if cells is None:
                cells, numbers = [pa.array([], pa.string())] * width, numbers[:0]
            elif (is_odd := self._are_odd(cells)).any():
                cells, numbers = (
                    [column.filter(pa.array(~is_odd)) for column in cells],
                    numbers[~is_odd],
                )
            is_left[numbers] = False
            columns = [cells[number] for number in self._named]

            others, problems = {}, {}
            for number in np.flatnonzero(is_left).tolist():
                values = self._values(rows.text(number))
                if self._is_header(values):
                    repeats += 1
                elif any(map(str.strip, values)):
                    if problem := self._problem(values):
                        problems[number] = problem
                    others[number] = [None if problem else values[n] for n in self._named]
            if others:
                numbers = np.concatenate((numbers, list(others)))
                numbers = numbers[order := numbers.argsort()]
                columns = [
                    pa.concat_arrays([column, pa.array(more, pa.string())]).take(order)
                    for column, *more in zip(columns, *others.values(), strict=True)
                ]
                problems = {int(numbers.searchsorted(n)): text for n, text in problems.items()}
            named = dict(zip(self.names, columns, strict=True))
            yield Batch(named, rows.lines[numbers] + line, problems)
        self._repeats = repeats

    def notes(self) -> list[str]:
        repeats = f"passed over {counted(self._repeats, 'repeat')} of the header"
        return self._notes + [repeats] * (self._repeats > 0)

    def _pieces(self) -> Iterator[tuple[Rows, int]]:
        """Yields the rows in pieces, from the header on, with each piece's first line number."""
        size, line = max(PIECE, min(len(self._header) * _PIECE_OF_A_COLUMN, 8 * PIECE)), self._line
        with self.file.open() as stream:
            pieces, above = Pieces(stream, size), self._start
            while pieces.read_on():
                above -= len(pieces.take(above)) if above else 0
                if self._delimiter != self.separator:
                    pieces.data = pieces.data.replace(self.separator.encode(), b"\x1f")
                rows = Rows(pieces.data, ord(self._delimiter), self._is_spaced, pieces.is_last)
                self._check(rows, pieces, line)
                if len(rows):
                    yield rows, line
                line += int(rows.lines[-1])

    def _check(self, rows: Rows, pieces: Pieces, line: int) -> None:
        """Consumes the bytes of `rows` from `pieces`, and checks encoding, quoting and length."""
        data = pieces.take(rows.edges[-1])
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            raise not_utf8(self.file.path) from error
        row, is_long = len(rows), len(pieces.data) > MAX_ROW
        if rows.misquoted is not None and (rows.misquoted < row or pieces.is_last or is_long):
            row, fault = rows.misquoted, f"'{self.separator}' expected after '\"'; {_QUOTING}"
        elif is_long or (row and rows.edges[1] > MAX_ROW):
            row, fault = 0, ROW_TOO_LONG
        elif rows.is_open and pieces.is_last:
            fault = f"a quote is never closed; {_QUOTING}"
        else:
            return
        raise self.error(line + rows.lines[row], fault)

    def _split(self, rows: Rows, chosen: Mask, width: int) -> list[pa.Array] | None:
        """Splits the chosen rows into columns.

        Returns None if no row is chosen, or if pyarrow finds a different number of rows.
        """
        if not chosen.any():
            return None
        # The newline stops pyarrow from dropping a leading byte order mark.
        data = b"".join((b"\n", rows.joined(chosen)))
        names = list(map(str, range(width)))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        if table.num_rows != np.count_nonzero(chosen):
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if self._delimiter != self.separator:
            return [pc.replace_substring(c, self._delimiter, self.separator) for c in columns]
        return columns

    def _usual_width(self, widths: np.ndarray) -> int:
        """Returns the most common number of cells in a row.

        All rows may have extra empty cells, or may omit the header's unnamed trailing columns.
        """
        fitting = widths[(widths > self._named[-1]) & (widths <= len(self._header) + _SPARE_CELLS)]
        return int(np.bincount(fitting).argmax()) if len(fitting) else len(self._header)

    def _are_odd(self, cells: list[pa.Array]) -> Mask:
        """Flags rows that may be empty, repeat the header, or fill an unnamed column."""
        doubted = np.arange(len(cells[0]))
        for name, column in zip(self._header, cells, strict=False):
            some = column if len(doubted) == len(column) else column.take(doubted)
            bare = pc.utf8_trim(some, SPACES + "\ufeff")
            is_bare = pc.or_(pc.equal(bare, ""), pc.equal(bare, name.strip(SPACES + "\ufeff")))
            if not len(doubted := doubted[as_mask(is_bare)]):
                break
        is_odd = np.zeros(len(cells[0]), bool)
        is_odd[doubted] = True
        for number in (*self._unnamed, *range(len(self._header), len(cells))):
            if number < len(cells):
                is_odd |= as_mask(pc.not_equal(pc.utf8_trim(cells[number], SPACES), ""))
        return is_odd

    def _values(self, text: str) -> list[str]:
        text = text.replace(self._delimiter, self.separator)
        ((values, _),) = split_rows([text], self.separator, self._is_spaced)
        return values

    def _is_header(self, values: list[str]) -> bool:
        """Returns whether the row repeats the header, as happens in concatenated files.

        Always False for a single column, where the same text could be a value.
        """
        if len(self.names) < 2 or not values:
            return False
        if values[0].lstrip("\ufeff").strip() != self._header[0]:
            return False
        return [value.strip() for value in values[1:]] == self._header[1:]

    def _problem(self, values: list[str]) -> str | None:
        width = len(self._header)
        if len(values) <= self._named[-1]:
            cure = f"end it with a {self.separator!r} for each empty cell"
        elif any(map(str.strip, values[width:])):
            cure = (
                f"put quotes around a cell that has a {self.separator!r}, or remove what is "
                "above the real header"
            )
        else:
            for number in self._unnamed:
                if number < len(values) and values[number].strip():
                    return f"{preview(values[number])} is in column {number + 1}; give that a name"
            return None
        return (
            f"{preview(self.separator.join(values))} has {counted(len(values), 'cell')}, but "
            f"the header on line {self._line} has {width}; {cure}"
        )

    def _first_lines(self) -> list[str]:
        sample: list[str] = []
        size = 0
        try:
            with io.TextIOWrapper(self.file.open(), "utf-8-sig", newline="") as stream:
                for text in iter(partial(stream.readline, MAX_ROW + 1), ""):
                    if len(text) > MAX_ROW:
                        raise self.error(len(sample) + 1, ROW_TOO_LONG)
                    sample.append(text)
                    if (size := size + len(text)) > _SAMPLE:
                        break
        except UnicodeDecodeError as error:
            raise not_utf8(self.file.path) from error
        if sample and "\0" in sample[0]:
            raise not_utf8(self.file.path)
        return sample
