"""Reads one Parquet file, recstream's or another tool's."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, cast

import pyarrow as pa

from recstream._commit.manifest import DATA
from recstream._failures import BadValue
from recstream._fields.base import Column, Traits
from recstream._fields.specs import Spec, stored_columns
from recstream._formats.batches import Batch, joined, rows_of
from recstream._formats.parquet import declaring, groups
from recstream._formats.parquet.cache import Latest
from recstream._formats.parquet.footer import Footer, reading
from recstream._formats.parquet.values import batch_of, names_of
from recstream._formats.reading import (
    MOST_PROBLEMS,
    NoTableError,
    ShardReader,
    Stored,
    UnsupportedError,
    as_records,
    error_for,
)
from recstream._problem import Problem, Unsupported
from recstream.errors import CorruptDataError, RecstreamError

_CELLS_AT_ONCE = 2**16  # the values converted to Python objects at a time
_KEPT_OF_A_GROUP = 32 * 2**20


class _Cursor:
    """Holds a row group's most recent pieces, and an iterator over the rest."""

    def __init__(self, start: int, stop: int, pieces: Iterator[pa.RecordBatch]) -> None:
        self.start, self._next, self._stop = start, start, stop
        self._pieces: Iterator[pa.RecordBatch] | None = pieces
        self._kept: deque[tuple[int, pa.RecordBatch]] = deque()
        self._size = 0

    @property
    def weight(self) -> int:
        return self._size + (groups.HELD if self._pieces else 0)

    def row(self, row: int) -> pa.RecordBatch:
        """Returns one row, which must be at or after `start`."""
        while self._pieces and row >= self._next:
            piece = next(self._pieces)
            self._kept.append((self._next, piece))
            self._next += len(piece)
            self._size += piece.get_total_buffer_size()
            while self._size > _KEPT_OF_A_GROUP and len(self._kept) > 1:
                self._size -= self._kept.popleft()[1].get_total_buffer_size()
            self.start = self._kept[0][0]
            self._pieces = self._pieces if self._next < self._stop else None
        first, piece = next(each for each in reversed(self._kept) if each[0] <= row)
        return piece.slice(row - first, 1)


_footers: Latest[Footer] = Latest(64 * 2**20, most=256)
_cursors: Latest[_Cursor] = Latest(128 * 2**20, most=256)


class ParquetReader(ShardReader):
    def __init__(self, stored: Stored, traits: Traits) -> None:
        super().__init__(stored)
        self._traits, self._pinned = traits, stored.pinned(DATA)

    @property
    def footer(self) -> Footer:
        """The file's footer. Each access confirms that the file has not changed."""
        if self.stored.compression:
            reason = f"it is Parquet inside {self.stored.compression}; unpack it first"
            raise error_for(Problem(Unsupported(reason), self._pinned.path))
        with self._pinned.open() as file:
            key = file.path, self._pinned.identity
            footer = _footers.take(key) or Footer(file)
        _footers.put(key, footer, footer.weight)
        return footer

    def count(self) -> int:
        return self.footer.starts[-1]

    def columns(self) -> list[Column] | None:
        spec = self.embedded()[0]
        return stored_columns(spec, self._traits) if spec else None

    def embedded(self, others: Iterable[ShardReader] = ()) -> tuple[Spec | None, Any]:
        """In another tool's file, a column is optional if it has a null here or in `others`."""
        footer = self.footer
        if not (spec := declaring.own_spec(footer)):
            survey = declaring.Survey().see(footer)
            for other in others:
                with suppress(RecstreamError, OSError):  # raised again when that shard is read
                    survey.see(cast(ParquetReader, other).footer)
            spec, notes = declaring.fitted_spec(footer, survey, self._traits)
            if notes and not spec:
                reason = Unsupported(f"none of its columns can be read as a field; {notes[0]}")
                raise error_for(Problem(reason, footer.path), NoTableError)
        return spec or None, declaring.own_metadata(footer)

    def notes(self) -> list[str]:
        if declaring.own_spec(footer := self.footer) or self.stored.fields:
            return []
        unfit = declaring.fitted_spec(footer, declaring.Survey().see(footer), self._traits)[1]
        return unfit + declaring.notes_on_what_is_elsewhere(footer)

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        columns = columns or self.columns() or []
        step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))
        for row, piece in self._pieces(start, stop, columns):
            for skip in range(0, len(piece), step):
                yield from self._records(_arrays(piece.slice(skip, step)), columns, row + skip)

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        columns = columns or self.columns() or []
        parts: list[Batch] = []
        lacking = size
        for row, piece in self._pieces(start, stop, columns):
            while len(piece):
                parts.append(self._batch(_arrays(piece[:lacking]), columns, row, True))
                taken = rows_of(parts[-1])
                row, piece, lacking = row + taken, piece[taken:], lacking - taken
                if not lacking:
                    batch, parts, lacking = joined(parts), [], size
                    yield batch
        if parts:
            yield joined(parts)

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        footer, columns = self.footer, columns or self.columns() or []
        if not rows or max(rows) >= footer.starts[-1]:
            return []
        names, records = _paths(columns), list[Any](rows)
        places = sorted(range(len(rows)), key=rows.__getitem__)
        for group, own in groupby(places, lambda n: bisect_right(footer.starts, rows[n]) - 1):
            key, here = (footer.path, self._pinned.identity, group, names), list(own)
            cursor = _cursors.take(key)
            if cursor is None or rows[here[0]] < cursor.start:
                first, last = footer.starts[group : group + 2]
                cursor = _Cursor(first, last, groups.pieces(self._pinned, footer, group, names))
            found = [cursor.row(rows[place]) for place in here]
            _cursors.put(key, cursor, cursor.weight)
            arrays = _arrays(found[0])
            if found[1:]:
                arrays = {name: pa.concat_arrays([f[name] for f in found]) for name in arrays}
            for place, record in zip(here, self._records(arrays, columns, None), strict=True):
                records[place] = record
        return records

    def check(self) -> tuple[int, list[Problem]]:
        sound, problems = 0, list[Problem]()
        try:
            footer = self.footer
        except (CorruptDataError, UnsupportedError) as damage:
            return 0, [damage.problem]
        for group in range(len(footer.starts) - 1):
            try:
                sound += sum(map(len, groups.pieces(self._pinned, footer, group, None)))
            except (CorruptDataError, UnsupportedError) as damage:
                if len(problems) < MOST_PROBLEMS:
                    problems.append(damage.problem)
        return sound, problems

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        with suppress(RecstreamError):
            footer = self.footer
            hit = [
                group
                for group in range(len(footer.starts) - 1)
                if any(c.start < stop and start < c.start + c.size for c in footer.chunks(group))
            ]
            return range(footer.starts[hit[0]], footer.starts[hit[-1] + 1]) if hit else None
        return None

    def _pieces(
        self, start: int, stop: int | None, columns: list[Column]
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yields each piece with the number of its first row."""
        footer, names = self.footer, _paths(columns)
        stop = footer.starts[-1] if stop is None else min(stop, footer.starts[-1])
        if not names and start < stop:
            raise error_for(Problem(Unsupported("it has no columns"), footer.path), NoTableError)
        while start < stop:
            row = footer.starts[group := bisect_right(footer.starts, start) - 1]
            for piece in groups.pieces(self._pinned, footer, group, names):
                if start < row + len(piece):
                    yield start, piece[start - row : stop - row]
                    start = row + len(piece)
                if (row := row + len(piece)) >= stop:
                    break

    def _records(self, arrays: dict[str, Any], columns: list[Column], row: int | None) -> list[Any]:
        batch = self._batch(arrays, columns, row, False)
        records = as_records(batch)
        for key, values in batch.items():
            if any(value is None for value in values):
                for record in records:
                    if record[key] is None:
                        del record[key]
        return records

    def _batch(
        self, arrays: dict[str, Any], columns: list[Column], row: int | None, may_stack: bool
    ) -> Batch:
        with reading(self._pinned.path, "a column", row):
            try:
                return batch_of(arrays, columns, may_stack)
            except (BadValue, AttributeError, TypeError, KeyError):
                raise ValueError("it is not of the type that the schema has") from None


def embedded_in(shards: Iterable[ShardReader]) -> tuple[Spec | None, Any]:
    others = iter(shards)
    return cast(ParquetReader, next(others)).embedded(others)


def _arrays(piece: pa.RecordBatch) -> dict[str, Any]:
    return dict(zip(piece.schema.names, piece.columns, strict=True))


def _paths(columns: list[Column]) -> tuple[str, ...]:
    """Returns the paths to read from the file. A list is always read in full."""
    names = (names_of(c)[: c.place.steps or None] if c.place else [c.key] for c in columns)
    return tuple(dict.fromkeys(map(".".join, names)))
