"""Reads a TFRecord file."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from recstream._commit.manifest import DATA
from recstream._fields.base import Column
from recstream._formats.batches import Batch, joined
from recstream._formats.reading import (
    CURE,
    MOST_PROBLEMS,
    Comparison,
    Replaced,
    ShardReader,
    Stored,
    with_clause,
)
from recstream._formats.tfrecord.decoding import Decoding
from recstream._formats.tfrecord.frames import Frames, Walk
from recstream._formats.tfrecord.offsets import Offsets, skip
from recstream._formats.tfrecord.repeats import without_copies
from recstream._formats.tfrecord.sample import columns_of
from recstream._io.inflate import Inflated
from recstream._io.source import OpenFile
from recstream._problem import Problem
from recstream.errors import CorruptDataError

_REPLACED = (
    "it has changed since it was written, though each record passes its checksum; "
    "its records are kept, and may be another dataset's"
)


class TFRecordReader(ShardReader):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._source = stored.pinned(DATA)
        # Threads that race to fill these find the same values.
        self._offsets: Offsets | None = None
        self._count: int | None = None
        self._idle: list[Decoding] = []  # that no `take` is using. One costs more than a record.

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": []}

    def count(self) -> int:
        with self._source.open() as file:
            if self.seekable:
                offsets = self._scanned(file)
                if offsets.problem:
                    raise CorruptDataError(offsets.problem)
                return offsets.count
            if self._count is None:
                walk = Walk(file, self.stored.compression, keep=False)
                self._count = sum(_sound(step).records for step in walk.runs())
            return self._count

    def columns(self) -> list[Column] | None:
        return columns_of([self])

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        wanted = sys.maxsize if stop is None else stop - start
        if wanted <= 0:
            return
        decoding = self._decoding(columns)
        with self._source.open() as file:
            for step in self._walk(file, start).runs(wanted):
                yield from decoding.records(_sound(step))

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        try:
            decoding = self._idle.pop()
        except IndexError:
            decoding = self._decoding(columns)
        if decoding.columns != columns:
            decoding = self._decoding(columns)
        records = list[Any](rows)
        with self._source.open() as file:
            # In the file's order, so that neighbours come from a store in one request.
            for place in sorted(range(len(rows)), key=rows.__getitem__):
                known = self._offsets.frame(file, rows[place]) if self._offsets else None
                if (step := known or next(self._walk(file, rows[place]).runs(1), None)) is None:
                    return []
                (records[place],) = decoding.records(_sound(step))
        self._idle = [decoding]
        return records

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        left = sys.maxsize if stop is None else stop - start
        decoding = self._decoding(columns or self.columns() or [])
        with self._source.open() as file:
            # Starting within a batch of the top, as after a shard's end, is not worth a scan.
            near = self.seekable and start <= size
            walk = skip(file, start) if near else self._walk(file, start)
            while pieces := [decoding.batch(_sound(step)) for step in walk.runs(min(size, left))]:
                yield joined(pieces)
                left -= size

    def check(self) -> tuple[int, list[Problem]]:
        count = 0
        problems: list[Problem] = []
        with self._source.open() as file:
            walk = Walk(file, self.stored.compression, keep=False)
            for step in walk.runs():
                if isinstance(step, Frames):
                    count += step.records
                    continue
                loss = walk.recover()
                if len(problems) < MOST_PROBLEMS:
                    problems.append(with_clause(step, loss + "; " + CURE))
            if isinstance(walk.content, Inflated) and walk.content.members > 1:
                reason = (
                    f"it is {walk.content.members:,} gzip members joined, and TensorFlow can drop "
                    "the later ones with no error; unzip it and zip it again"
                )
                problems.append(Problem(reason, file.path))
        return count, problems[:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        decoding = self._decoding(columns)
        with self._source.open() as file:
            walk = Walk(file, self.stored.compression)
            for step in walk.runs():
                if isinstance(step, Problem):
                    yield with_clause(step, walk.recover())
                    continue
                for records, problem in decoding.pieces(step):
                    yield from records
                    if problem:
                        yield with_clause(problem, "1 record is lost")

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        if comparison.changes and not self.seekable:
            return without_copies(self, self._source.path, comparison.records)
        return self.salvage(None)

    def unexplained(
        self, comparison: Comparison, kept: int, damaged: Collection[str | None]
    ) -> list[Problem]:
        path, written = self._source.path, comparison.records
        if not comparison.changes or (damaged and kept <= written):
            return []
        if kept < written and not comparison.altered:
            return [Problem(f"it ends after {kept:,} of its {written:,} records", path, kept)]
        surplus = f"it holds {kept:,} records, and {written:,} were written; all are kept"
        return [Problem(Replaced(surplus if damaged else _REPLACED), path)]

    def _scanned(self, file: OpenFile) -> Offsets:
        if self._offsets is None:
            self._offsets = Offsets(file)
        return self._offsets

    def _walk(self, file: OpenFile, start: int) -> Walk:
        """One that has come to that record."""
        if start and self.seekable:
            return Walk(file, None, record=start, offset=self._scanned(file).find(file, start))
        walk = Walk(file, self.stored.compression)
        for step in walk.runs(start):
            _sound(step)
        return walk

    def _decoding(self, columns: list[Column] | None) -> Decoding:
        return Decoding(self._source.path, columns, self.stored.fields)


def _sound(step: Frames | Problem) -> Frames:
    if isinstance(step, Problem):
        raise CorruptDataError(with_clause(step, CURE))
    return step
