"""Checks that span chunks: whether the footer, the chunks and the file's ending agree."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._formats.arrayrecord.chunks import Chunk, chunk_around, head_at
from recstream._formats.arrayrecord.footer import RECORDS, START, Footer
from recstream._formats.arrayrecord.groups import Undecodable
from recstream._formats.arrayrecord.layout import BLOCK
from recstream._formats.arrayrecord.walk import BAD_BLOCK_HEADER, Walk
from recstream._io.source import OpenFile
from recstream._problem import Problem
from recstream._wording import counted


class Audit:
    """Observes the chunk headers that its `walk` passes, and keeps one problem of each kind."""

    def __init__(self, file: OpenFile, footer: int | None, keep: bool) -> None:
        self.walk = Walk(file, footer, keep)
        self._file, self._offset = file, footer
        self._problems: list[Problem] = []
        self._footer: Footer | None = None  # None once the footer has failed a check
        self._records = 0
        self._group_size: int | None = None
        self._is_even, self._has_a_short_group = True, False
        if footer is not None:
            self.walk.watcher = self._see
            try:
                self._footer = Footer(file, footer)
            except Undecodable as refusal:
                self._fail(refusal.reason)

    def findings(self) -> list[Problem]:
        """Returns the problems that the walk did not yield. Call this after the walk has ended."""
        if self._offset is None:
            return []
        try:
            if self._footer and self.walk.watcher and len(self._footer.take(1)):
                self._fail("its footer lists more chunks than it has", self._records)
        except Undecodable as refusal:
            self._fail(refusal.reason)
        return list(dict.fromkeys([*self._problems, *_ending_problems(self._file, self._offset)]))

    def _see(self, rows: NDArray[np.int64]) -> None:
        """`rows` all have the same number of records."""
        self._check_sizes(rows)
        self._compare(rows)
        self._records += int(rows[:, RECORDS].sum())

    def _check_sizes(self, rows: NDArray[np.int64]) -> None:
        """array_record finds a record by dividing its number by the first chunk's count."""
        count = int(rows[0, RECORDS])
        size = self._group_size = count if self._group_size is None else self._group_size
        even = 0 if count > size or self._has_a_short_group else 1 if count < size else len(rows)
        self._has_a_short_group |= count < size
        if even < len(rows) and self._is_even:
            self._is_even = False
            reason = (
                f"its groups are uneven (the first has {counted(size, 'record')}, and only "
                "the last may have fewer), so array_record and Grain silently give wrong records"
            )
            record, offset = self._records + even * count, int(rows[even, START])
            self._problems.append(Problem(reason, self._file.path, record, offset))

    def _compare(self, rows: NDArray[np.int64]) -> None:
        done = 0
        while self._footer and done < len(rows):
            try:
                listed = self._footer.take(len(rows) - done)
            except Undecodable as refusal:
                return self._fail(refusal.reason)
            wrong = np.flatnonzero((listed != rows[done : done + len(listed), :3]).any(axis=1))
            if len(wrong) or not len(listed):
                done += int(wrong[0]) if len(wrong) else 0
                record = self._records + int(rows[:done, RECORDS].sum())
                offset = int(rows[done, START])
                return self._fail("its footer does not match this chunk", record, offset)
            done += len(listed)
        return None

    def _fail(self, reason: str, record: int | None = None, offset: int | None = None) -> None:
        self._footer = None
        self._problems.append(Problem(reason, self._file.path, record, offset or self._offset))


def _ending_problems(file: OpenFile, footer: int) -> Iterator[Problem]:
    """Checks the footer and the chunks after it, none of which hold the dataset's records."""
    offset, what = footer, "its footer"
    while offset < file.size:
        head = head_at(file, offset)
        if head is None or head.end > file.size or not (chunk := Chunk(file, head)).is_sound:
            yield Problem(f"{what} fails its checksum", file.path, None, offset)
        elif not chunk.has_block_headers:
            yield Problem(BAD_BLOCK_HEADER, file.path, None, offset)
        if head is None:
            return
        offset, what = head.end, "the padding after its footer"


def ends_with_a_chunk(file: OpenFile) -> bool:
    """Whether a file with no footer ends at a chunk boundary, as a complete Riegeli file does."""
    around = chunk_around(file, file.size // BLOCK * BLOCK)
    offset = around.start if around else 0
    while around and offset < file.size and (head := head_at(file, offset)):
        offset = head.end
    return around is not None and offset == file.size
