"""A table with a key for each column. Only the rows' places are kept; they are read again."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from recstream import Array, Image, Optional, RecordError, RecordWriter
from recstream._fields.array import as_field
from recstream._formats.base import Format
from recstream._formats.resolving import titles
from recstream._message import Advice, message_of
from recstream._wording import counted
from recstream.convert._engine import Indexes, Origin, Source, use_a_format
from recstream.convert._files.digests import whole_digest
from recstream.convert._files.finder import Finder
from recstream.convert._files.paths import below
from recstream.convert._files.stamps import Stamps
from recstream.convert._report import some
from recstream.convert._table.cells import cell_text, check_marks
from recstream.convert._table.column_types import ColumnType, JsonColumnType, TextColumnType
from recstream.convert._table.rows import Row, Table
from recstream.errors import SourceError, UsageError


def _leaves_out(format: Format) -> bool:
    return format.holds("int32", optional=True)


_FILL_IT = Advice("fill it in, or " + use_a_format(_leaves_out))
_BATCH = 1 << 18  # bytes of rows that are held at once
_ROW_COST = 128  # bytes of the Python objects that hold one
_NO_TASK = "it has neither xmin, ymin, xmax and ymax nor only a label, so each column is a key"


class Pictures(NamedTuple):
    """The images that a column names, which are stored too."""

    column: str
    finder: Finder
    field: Image


class ColumnTable(Source):
    count: int
    notes: list[str]

    def __init__(self, table: Table, format: Format, pictures: Pictures | None = None) -> None:
        self.sample_size = 16 if pictures else 256
        self._table = table
        self._format = format
        self._pictures = pictures
        self._picture_key = format.conventions.image
        self._stamps = Stamps.of(table.path)
        self._starts, self._sizes, self._lines = array("q"), array("I"), array("I")
        self._columns: dict[str, ColumnType] = defaultdict(
            TextColumnType if table.is_text else JsonColumnType
        )
        self._sound = 0  # rows
        self._is_flawed = False  # some row is a bad input
        for batch in self._batches():
            self._see(batch)
        self.count = len(self._starts)
        if not self._columns:
            raise next(self.known_errors(), SourceError(f"{table.path} has no values"))
        self.columns = table.columns(self._columns, self._lines)
        if pictures:
            self.file_column = pictures.column
            pictures.finder.settle(table.path)
            self._is_flawed |= pictures.finder.has_doubts
            if not format.holds("str"):
                del self._columns[pictures.column]

        numeric = {name: c.marks for name, c in self._columns.items() if c.kind is float}
        self.notes = [_NO_TASK, *pictures.finder.notes()] if pictures else []
        self.notes += table.notes() + check_marks(table, numeric)
        self._readers = [(name, column.reader()) for name, column in self._columns.items()]
        self._required: list[str] = []  # columns that have gaps, which the format cannot
        self._with_nan: list[str] = []
        self.schema = self._schema()
        self.fingerprint = whole_digest(table.path)
        size = table.path.stat().st_size
        self.origins = [Origin(table.path.name, size, self.fingerprint, self.count)]

    def adapt(self, schema: Mapping[str, Any]) -> None:
        """This file's cells may happen to be all whole, all filled, or all numbers."""
        own, readers = dict(self.schema or {}), dict(self._readers)
        for name in self._columns.keys() & schema.keys():
            column, stored = self._columns[name], as_field(schema[name])
            if not isinstance(inner := getattr(stored, "field", stored), Array):
                continue
            is_same = inner.dtype == column.dtype(self._format) or column.fits(inner.dtype)
            has_room = isinstance(stored, Optional) or not isinstance(own[name], Optional)
            if inner.dtype == "str" and self._table.is_text:
                own[name], readers[name] = schema[name], str
            elif is_same and has_room and inner.shape == column.shape:
                own[name] = schema[name]
                if name in self._required and inner.dtype.startswith("float") and not inner.shape:
                    self._required.remove(name)
                    self._with_nan.append(name)
        self.schema, self._readers = own, list(readers.items())

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        for rows in self._reread(chunk.tolist() for chunk in chunks):
            record = partial(self._parsed, rows)
            if self._is_flawed:  # only an `fn` can refuse an input
                writer.write_many(rows, record)
            else:
                writer.write_many(map(record, rows))

    def known_errors(self) -> Iterator[RecordError]:
        for rows in self._reread([range(self.count)] if self._is_flawed else []):
            for index in rows:
                try:
                    self._parsed(rows, index)
                except RecordError as error:
                    yield error

    def _batches(self) -> Iterator[list[Row]]:
        batch: list[Row] = []
        for row in self._table.rows():
            self._starts.append(row.start)
            self._sizes.append(row.size)
            self._lines.append(row.line)
            if row.problem:
                self._is_flawed = True
                continue
            if self._pictures and self._picture(row.cells)[1]:
                self._is_flawed = True
            batch.append(row)
            if row.start - batch[0].start >= _BATCH:
                yield batch
                batch = []
        yield batch

    def _see(self, batch: list[Row]) -> None:
        self._sound += len(batch)
        if not self._table.is_text:
            for row in batch:
                for name, cell in row.cells.items():
                    self._columns[name].see([cell], [row.line])
        elif batch:
            lines = [row.line for row in batch]
            by_column = zip(*(row.cells.values() for row in batch), strict=True)
            for name, cells in zip(batch[0].cells, by_column, strict=True):
                self._columns[name].see(cells, lines)

    def _schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {}
        by_type = defaultdict(list)
        for name, column in self._columns.items():
            dtype = column.dtype(self._format)
            field: Any = dtype
            if not self._format.holds(dtype):
                raise self._misfit(name, dtype)
            if note := column.note():
                self.notes.append(f"column {name!r} is text: {note}")
            described = field
            if column.shape:
                field, described = Array(field, column.shape), f"{field} {list(column.shape)}"
            if not column.has_gaps(self._sound):
                pass
            elif self._format.holds(dtype, optional=True):
                field, described = Optional(field), f"{described}, absent where empty"
            elif column.kind is float and not column.shape:
                self._with_nan.append(name)
                described += ", NaN where empty"
            else:
                self._required.append(name)
                self._is_flawed = True
            schema[name] = field
            by_type[described].append(name)
        for described, names in by_type.items():
            self.notes.append(f"{counted(len(names), 'column')} of {described}: {some(names)}")
        if self._pictures:
            if self._picture_key in schema:
                raise SourceError(
                    f"the images need the key {self._picture_key!r}; rename that column"
                )
            schema[self._picture_key] = self._pictures.field
        return schema

    def _misfit(self, name: str, dtype: str) -> UsageError:
        what = {"str": "text", "int64": "integers of over 32 bits"}.get(dtype, dtype)
        why = f" ({note})" if (note := self._columns[name].note()) else ""
        cure = use_a_format(lambda other: other.holds(dtype))
        return UsageError(
            f"{self._format.title} cannot hold the {what} of column {name!r}{why}; " + cure
        )

    def _reread(self, chunks: Iterable[Sequence[int]]) -> Iterator[dict[int, bytes]]:
        """The bytes of those inputs, a batch at a time, from a file that has not changed."""
        with self._table.path.open("rb", buffering=0) as file:
            for chunk in chunks:
                rows, size = {}, 0
                for index in chunk:
                    file.seek(self._starts[index])
                    rows[index] = file.read(self._sizes[index])
                    size += self._sizes[index] + _ROW_COST
                    if size >= _BATCH or index == chunk[-1]:
                        self._stamps.confirm()
                        yield rows
                        rows, size = {}, 0

    def _parsed(self, rows: dict[int, bytes], index: int) -> dict[str, Any]:
        try:
            return self._record(self._table.cells(rows[index]))
        except ValueError as problem:
            reason = f"line {self._lines[index]}: " + message_of(problem)
            raise RecordError(reason, source=str(self._table.path)) from None

    def _record(self, cells: dict[str, Any]) -> dict[str, Any]:
        record = {name: read(cells.get(name)) for name, read in self._readers}
        for name in self._with_nan:
            record[name] = math.nan if record[name] is None else record[name]
        for name in self._required:
            if record[name] is None:
                able = titles(_leaves_out)
                raise ValueError(
                    f"column {name!r} is empty, and only {able} can leave a value out; " + _FILL_IT
                )
        if self._pictures:
            record[self._picture_key], problem = self._picture(cells)
            if problem:
                raise ValueError(problem)
        return record

    def _picture(self, cells: dict[str, Any]) -> tuple[str, str | None]:
        assert self._pictures is not None
        column, finder, _ = self._pictures
        if not (name := cell_text(cells.get(column))):
            return "", f"column {column!r} names no file; fill it in"
        file, problem = finder.find(name)
        return below(finder.root, file), problem
