"""Reads a TFRecord file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from recstream._fields.base import Column
from recstream._formats.reading import (
    MOST_PROBLEMS,
    Comparison,
    Stored,
)
from recstream._formats.tfrecord.framed import FramedReader, sound, tally
from recstream._formats.tfrecord.frames import Walk
from recstream._formats.tfrecord.offsets import Offsets, indexed, skip
from recstream._formats.tfrecord.repeats import without_copies
from recstream._io.inflate import Inflated
from recstream._io.paths import is_url
from recstream._io.source import OpenFile
from recstream._problem import Problem
from recstream.errors import CorruptDataError


class TFRecordReader(FramedReader):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        # Threads that race to set these compute the same values.
        self._offsets: Offsets | None = None
        self._count: int | None = None
        # On a disk, scanning the headers is as fast as reading the index. In an object store, a
        # scan would download the whole file.
        self._index = stored.index if is_url(self._source.path) else None

    def count(self) -> int:
        with self._source.open() as file:
            if self.seekable:
                offsets = Offsets(file) if self._index else self._found(file)
                if offsets.problem:
                    raise CorruptDataError(offsets.problem)
                return offsets.count
            if self._count is None:
                walk = Walk(file, self.stored.compression, keep=False)
                self._count = sum(sound(step).records for step in walk.runs())
            return self._count

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        decoding, records = self._idle_decoding(columns), list[Any](rows)
        with self._source.open() as file:
            # Read in file order, so that an object store returns neighbours in one request.
            for place in sorted(range(len(rows)), key=rows.__getitem__):
                known = self._offsets.frame(file, rows[place]) if self._offsets else None
                if (step := known or next(self._walk(file, rows[place]).runs(1), None)) is None:
                    return []
                (records[place],) = decoding.records(sound(step))
        self._idle = [decoding]
        return records

    def check(self) -> tuple[int, list[Problem]]:
        with self._source.open() as file:
            walk = Walk(file, self.stored.compression, keep=False)
            count, problems = tally(walk)
            if isinstance(walk.content, Inflated) and walk.content.members > 1:
                reason = (
                    f"it consists of {walk.content.members:,} gzip members, and TensorFlow "
                    "can drop the later ones with no error; unzip it and zip it again"
                )
                problems.append(Problem(reason, file.path))
        return count, problems[:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        with self._source.open() as file:
            yield from self._salvaged(Walk(file, self.stored.compression), columns)

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        if comparison.changes and not self.seekable:
            return without_copies(self, self._source.path, comparison.records)
        return self.salvage(None)

    def _found(self, file: OpenFile) -> Offsets:
        if self._offsets is None and (index := self._index):
            self._offsets = indexed(file, self.stored.pinned_at(index.path), index.crc32c)
        if self._offsets is None:
            self._offsets = Offsets(file)
        return self._offsets

    def _walk(self, file: OpenFile, start: int, near: bool = False) -> Walk:
        if near and self.seekable:
            return skip(file, start)
        if start and self.seekable:
            return Walk(file, None, record=start, offset=self._found(file).find(file, start))
        walk = Walk(file, self.stored.compression)
        for step in walk.runs(start):
            sound(step)
        return walk
