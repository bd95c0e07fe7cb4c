"""Reads a TFRecord file."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from typing import Any

from recstream._commit.manifest import DATA
from recstream._core.decoder import ExampleDecoder
from recstream._core.scan import frame_edges, payloads
from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._formats.reading import (
    CURE,
    MOST_PROBLEMS,
    Comparison,
    Replaced,
    ShardReader,
    Stored,
    with_clause,
)
from recstream._formats.tfrecord.frames import Frames, Walk
from recstream._formats.tfrecord.offsets import Offsets
from recstream._formats.tfrecord.repeats import without_copies
from recstream._formats.tfrecord.sample import SampledColumn, columns_of
from recstream._io.inflate import Inflated
from recstream._io.source import OpenFile
from recstream._message import Advice, spelled
from recstream._problem import Problem
from recstream._wording import preview
from recstream.errors import CorruptDataError

_AS_BYTES = Advice(
    spelled("read with {parse=False} to get its bytes"),
    "`recstream head --no-parse` shows its bytes",
)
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
        # Decoders that no call is using, with their columns. Making one costs more than a record.
        self._idle: list[tuple[list[Column], ExampleDecoder]] = []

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
        decoder = None if columns is None else self._decoder(columns)
        with self._source.open() as file:
            if start and self.seekable:
                walk = Walk(file, None, record=start, offset=self._scanned(file).find(file, start))
            else:
                walk = Walk(file, self.stored.compression)
                for step in walk.runs(start):
                    _sound(step)
            for step in walk.runs(wanted):
                for records, problem in self._decoded(_sound(step), decoder):
                    yield from records
                    if problem:
                        raise CorruptDataError(with_clause(problem, _AS_BYTES))
        # Only indexing keeps its decoder, since one holds room for the largest feature it has met.
        if columns is not None and decoder is not None and wanted == 1:
            self._idle = [(list(columns), decoder)]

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
        decoder = None if columns is None else self._decoder(columns)
        with self._source.open() as file:
            walk = Walk(file, self.stored.compression)
            for step in walk.runs():
                if isinstance(step, Problem):
                    yield with_clause(step, walk.recover())
                    continue
                for records, problem in self._decoded(step, decoder):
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

    def _decoder(self, columns: list[Column]) -> ExampleDecoder:
        """One that no other call has."""
        try:
            known, decoder = self._idle.pop()
        except IndexError:
            pass
        else:
            if known == columns:
                return decoder
        strict = not all(isinstance(column, SampledColumn) for column in columns)
        return ExampleDecoder(columns, strict)

    def _decoded(
        self, run: Frames, decoder: ExampleDecoder | None
    ) -> Iterator[tuple[list[Any], Problem | None]]:
        """Runs of records, each with the one that could not be decoded after it."""
        if decoder is None:
            yield payloads(run.data, run.start, run.stop), None
            return
        start, done = run.start, 0
        while start < run.stop:
            records: list[Any] = []
            try:
                decoder.decode_frames(run.data, start, run.stop, records)
            except BadValue as refusal:
                what = _explain(refusal)
            else:
                yield records, None
                return
            bad, start = frame_edges(run.data, start, len(records) + 1)[-2:].tolist()
            done += len(records) + 1
            record = None if run.record is None else run.record + done - 1
            yield records, Problem(what, self._source.path, record, run.offset + bad - run.start)


def _sound(step: Frames | Problem) -> Frames:
    if isinstance(step, Problem):
        raise CorruptDataError(with_clause(step, CURE))
    return step


def _explain(refusal: BadValue) -> str:
    if refusal.field is None:
        return f"the record is not a well-formed Example: {refusal.reason}"
    return f"field {preview(refusal.field)} does not match the schema: {refusal.reason}"
