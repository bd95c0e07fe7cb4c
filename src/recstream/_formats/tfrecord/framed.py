"""The base reader for formats whose records are payloads or Examples, found by a walk."""

from __future__ import annotations

import abc
import sys
from collections.abc import Collection, Iterator
from typing import Any, Protocol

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
    error_for,
    with_clause,
)
from recstream._formats.tfrecord.decoding import Decoding
from recstream._formats.tfrecord.frames import Frames
from recstream._formats.tfrecord.sample import columns_of
from recstream._io.source import OpenFile
from recstream._problem import Problem, is_unsupported

_REPLACED = (
    "it has changed since it was written, though each record passes its checksum; "
    "its records are kept, and may be another dataset's"
)


class AnyWalk(Protocol):
    """One pass over a file."""

    def runs(self, most: int = ...) -> Iterator[Frames | Problem]:
        """Yields up to `most` records. After a `Problem`, stop or call `recover`."""

    def recover(self) -> str:
        """Skips past the last `Problem`, and returns a description of what is lost."""


class FramedReader(ShardReader):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._source = stored.pinned(DATA)
        # Decoders that no `take` is using; creating one costs more than decoding a record.
        self._idle: list[Decoding] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": []}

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
                yield from decoding.records(sound(step))

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        left = sys.maxsize if stop is None else stop - start
        decoding = self._decoding(columns or self.columns() or [])
        with self._source.open() as file:
            # For a start within the first batch, as after a shard boundary, skip the index.
            walk = self._walk(file, start, near=start <= size)
            while pieces := [decoding.batch(sound(step)) for step in walk.runs(min(size, left))]:
                yield joined(pieces)
                left -= size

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

    @abc.abstractmethod
    def _walk(self, file: OpenFile, start: int, near: bool = False) -> AnyWalk:
        """Returns a walk that is at record `start`. If `near` is true, it needs no index."""

    def _salvaged(self, walk: AnyWalk, columns: list[Column] | None) -> Iterator[Any | Problem]:
        decoding = self._decoding(columns)
        for step in walk.runs():
            if isinstance(step, Problem):
                yield with_clause(step, walk.recover())
                continue
            for records, problem in decoding.pieces(step):
                yield from records
                if problem:
                    yield with_clause(problem, "1 record is lost")

    def _decoding(self, columns: list[Column] | None) -> Decoding:
        return Decoding(self._source.path, columns, self.stored.fields)

    def _idle_decoding(self, columns: list[Column] | None) -> Decoding:
        """Returns a reusable decoder. The caller puts it back in `_idle`."""
        try:
            decoding = self._idle.pop()
        except IndexError:
            return self._decoding(columns)
        return decoding if decoding.columns == columns else self._decoding(columns)


def tally(walk: AnyWalk) -> tuple[int, list[Problem]]:
    """Returns the number of intact records, and the first problems."""
    count, problems = 0, list[Problem]()
    for step in walk.runs():
        if isinstance(step, Frames):
            count += step.records
            continue
        loss = walk.recover()
        if len(problems) < MOST_PROBLEMS:
            problems.append(step if is_unsupported(step) else with_cure(with_clause(step, loss)))
    return count, problems


def with_cure(problem: Problem) -> Problem:
    """Adds the standard advice, unless the problem is an unsupported file, which has its own."""
    return problem if is_unsupported(problem) else with_clause(problem, CURE)


def sound(step: Frames | Problem) -> Frames:
    if isinstance(step, Problem):
        raise error_for(with_cure(step))
    return step
