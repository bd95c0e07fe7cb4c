"""Reads an ArrayRecord file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from recstream._fields.base import Column
from recstream._formats.arrayrecord.checking import Audit, ends_with_a_chunk
from recstream._formats.arrayrecord.footer import Footer, Summary, find_footer
from recstream._formats.arrayrecord.groups import Undecodable
from recstream._formats.arrayrecord.index import Index
from recstream._formats.arrayrecord.walk import NO_FOOTER, Walk
from recstream._formats.reading import MOST_PROBLEMS, Comparison, Stored, error_for, with_clause
from recstream._formats.tfrecord.framed import FramedReader, sound, tally, with_cure
from recstream._formats.tfrecord.frames import Frames
from recstream._io.source import OpenFile
from recstream._problem import Problem, Unsupported

_PLAIN_RIEGELI = Unsupported(
    "it is Riegeli without ArrayRecord's footer, which is not supported; read it with its own "
    "library or, if an ArrayRecordWriter left it unfinished, use `recstream salvage`"
)


class ArrayRecordReader(FramedReader):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        # Threads that race to set these compute the same values.
        self._footer: int | None = None
        self._summary: Summary | None = None
        self._index: Index | None = None

    @property
    def seekable(self) -> bool:
        return True

    def count(self) -> int:
        return self._summarised().records

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        decoding, records = self._idle_decoding(columns), list[Any](rows)
        with self._source.open() as file:
            walk = None
            # Read in file order, so that a group is decompressed once for all of its rows.
            for place in sorted(range(len(rows)), key=rows.__getitem__):
                step: Frames | Problem | None = self._indexed(file).single(file, rows[place])
                if step is None:
                    walk = self._seek(file, rows[place], walk)
                    if (step := next(walk.runs(1), None)) is None:
                        return []
                (records[place],) = decoding.records(sound(step))
        self._idle = [decoding]
        return records

    def check(self) -> tuple[int, list[Problem]]:
        with self._source.open() as file:
            audit = Audit(file, self._find_footer(file), keep=False)
            count, problems = tally(audit.walk)
            return count, [*problems, *map(with_cure, audit.findings())][:MOST_PROBLEMS]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        with self._source.open() as file:
            self._require_unwrapped()
            audit = Audit(file, find_footer(file), keep=True)
            yield from self._salvaged(audit.walk, columns)
            for problem in audit.findings():
                yield with_clause(problem, "the records of every intact chunk are kept")

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        return self.salvage(columns)  # each chunk has its own hashes

    def compression(self) -> str | None:
        if self.stored.compression:
            return self.stored.compression
        stated = re.search(r"\b(zstd|brotli|snappy)\b", self._summarised().options)
        return stated[0] if stated else None

    def notes(self) -> list[str]:
        summary = self._summarised()
        if "transpose:true" in summary.options:
            return ["its chunks are transposed, so only array_record can read its records"]
        if summary.chunks < summary.records:
            return [
                "its records are stored in groups, so each index decodes a whole group, and Grain "
                "asks for group_size:1; `recstream convert dataset` makes such a copy"
            ]
        return []

    def _walk(self, file: OpenFile, start: int, near: bool = False) -> Walk:
        footer = self._find_footer(file)
        if start and not near:
            walk = self._seek(file, start, None)
        else:
            walk = Walk(file, footer)
            if start and (problem := walk.skip(start)):
                sound(problem)
        walk.stated = self.count
        return walk

    def _seek(self, file: OpenFile, record: int, walk: Walk | None) -> Walk:
        """Returns a walk that is at `record`. Reuses `walk` if it is shortly before the record."""
        stretch = self._indexed(file).around(record)
        if walk is None or walk.record is None or not stretch.record <= walk.record <= record:
            walk = Walk(file, self._footer, record=stretch.record, offset=stretch.offset)
        typical = stretch.size // max(stretch.records, 1) + 1
        if problem := walk.skip(record - (walk.record or 0), typical):
            sound(problem)
        return walk

    def _indexed(self, file: OpenFile) -> Index:
        if self._index is None:
            with self._reading_the_footer(file) as footer:
                self._index = Index(footer)
        return self._index

    def _summarised(self) -> Summary:
        if self._summary is None:
            with self._source.open() as file, self._reading_the_footer(file) as footer:
                self._summary = footer.summary
        return self._summary

    @contextmanager
    def _reading_the_footer(self, file: OpenFile) -> Iterator[Footer]:
        offset = self._find_footer(file)
        try:
            if offset is None:
                raise Undecodable(NO_FOOTER)
            yield Footer(file, offset)
        except Undecodable as refusal:
            raise error_for(with_cure(Problem(refusal.reason, file.path, None, offset))) from None

    def _find_footer(self, file: OpenFile) -> int | None:
        """A killed writer can leave valid plain Riegeli, so only the name tells the two apart."""
        self._require_unwrapped()
        self._footer = self._footer or find_footer(file)
        if self._footer is None:
            is_named = re.search("array_?record", os.path.basename(file.path), re.IGNORECASE)
            if not is_named and ends_with_a_chunk(file):
                raise error_for(Problem(_PLAIN_RIEGELI, file.path))
        return self._footer

    def _require_unwrapped(self) -> None:
        if codec := self.stored.compression:
            reason = f"it is ArrayRecord inside {codec}, which is not supported; unpack it first"
            raise error_for(Problem(Unsupported(reason), self._source.path))
