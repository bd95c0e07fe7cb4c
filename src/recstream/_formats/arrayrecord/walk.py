"""Walks through a file's chunks, checking each, and can continue past damage."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._formats.arrayrecord import layout
from recstream._formats.arrayrecord.chunks import HEAD_READ, PIECE, Chunk, Head
from recstream._formats.arrayrecord.footer import RECORDS, is_of_the_ending
from recstream._formats.arrayrecord.groups import Group, Undecodable, inflated
from recstream._formats.arrayrecord.recovery import Recovery
from recstream._formats.arrayrecord.scanning import heads, singles
from recstream._formats.tfrecord.frames import Frames
from recstream._io.source import OpenFile
from recstream._message import has
from recstream._problem import Problem, Unsupported
from recstream._wording import counted

NO_FOOTER = "it has no footer, so it is cut short or its writer did not finish"
NO_LOSS = "no record is lost"
BAD_BLOCK_HEADER = "a block header in the chunk is damaged"
_FIRST_READ = 4096
_LONGEST_RUN = 1024  # records; once decoded, tiny ones take far more memory than their bytes
_LARGE_RECORD = 16 * 1024  # for records this large, reading each header beats reading everything


class Walk:
    """One pass over a file's records, up to its `footer`. Without `keep`, it only checks them.

    If `footer` is None, as for a truncated file, the footer is recognised by its contents.
    """

    def __init__(
        self,
        file: OpenFile,
        footer: int | None,
        keep: bool = True,
        record: int = 0,
        offset: int = 0,
    ) -> None:
        # The next record's number, or None if damage has made it unknown.
        self.record: int | None = record
        # Called with the headers of record chunks. It is removed once damage hides any header.
        self.watcher: Callable[[NDArray[np.int64]], None] | None = None
        # Returns the footer's count, which the walk must match. It is called only at the end.
        self.stated: Callable[[], int] | None = None
        self._file, self._footer, self._keep = file, footer, keep
        self._stop = file.size if footer is None else footer
        self._offset = offset
        self._data, self._data_at, self._read_size = b"", offset, _FIRST_READ
        self._reach = _LONGEST_RUN  # how many headers it is worth looking at
        self._group: tuple[Group, Head] | None = None  # a chunk that is partly read
        self._chunks = self._largest_group = 0  # so far
        self._recovery: Recovery | None = None
        self._loss = ""
        self._ended = self._has_refused = False

    def runs(self, most: int = sys.maxsize) -> Iterator[Frames | Problem]:
        """Yields up to `most` records. A `Problem` says what is wrong, and `recover` the loss."""
        while most > 0 and not self._ended:
            step = self._step(min(most, _LONGEST_RUN))
            if isinstance(step, Frames):
                most -= step.records
            if step is not None:
                yield step

    def recover(self) -> str:
        return self._loss

    def skip(self, count: int, typical: int = _LARGE_RECORD) -> Problem | None:
        """Skips records, using only headers for whole chunks. `typical` estimates their size."""
        while count and not self._group and self._footer:
            self._read_size = min((count + 2) * typical, PIECE) if typical < _LARGE_RECORD else 0
            rows = self._heads(min(count, 4 * _LONGEST_RUN))
            totals = np.minimum(rows[:, RECORDS], count + 1).cumsum()
            if not (passed := int(totals.searchsorted(count, "right"))):
                break
            self._pass(Head(*rows[passed - 1].tolist()).end, int(totals[passed - 1]))
            count -= int(totals[passed - 1])
        self._read_size = min(2 * typical + HEAD_READ, _LARGE_RECORD)
        keep, self._keep = self._keep, False
        problem = next((step for step in self.runs(count) if isinstance(step, Problem)), None)
        self._keep = keep
        return problem

    def _step(self, most: int) -> Frames | Problem | None:
        if self._group:
            return self._from_group(*self._group, most)
        if self._offset >= self._stop:
            if self._footer and self.stated and (stated := self.stated()) != self.record:
                return self._end(f"its chunks end here, and its footer counts {stated:,}", NO_LOSS)
            self._ended = True
            return None if self._footer else self._end(NO_FOOTER, "any later records are lost")
        rows = self._heads(min(most, self._reach))
        head = Head(*rows[0].tolist()) if len(rows) else None
        if head is None or head.end > self._stop:
            return self._cut_or_damaged(head)
        # The footer of a file with no records looks like one record.
        if head.records == 1 and (self._footer or self._chunks):
            if self._keep or head.length <= PIECE:
                self._load(head.end - head.start)
            frames, size, count = singles(self._data, self._data_at, rows, inflated)
            self._reach = min(2 * count + 1, _LONGEST_RUN) if count < len(rows) else _LONGEST_RUN
            if count and Head(*rows[count - 1].tolist()).end <= self._stop:
                run = Frames(frames, 0, size, count, self.record, None)
                self._note(rows[:count])
                self._pass(Head(*rows[count - 1].tolist()).end, count)
                return run
        self._reach = 1
        return self._enter(head, rows[:1])

    def _enter(self, head: Head, row: NDArray[np.int64]) -> Problem | None:
        """The general path for any chunk, which also diagnoses a damaged one."""
        chunk = Chunk(self._file, head)
        if not self._footer and head.records and chunk.is_sound and is_of_the_ending(chunk):
            return self._end("what follows its records is cut short or damaged", NO_LOSS)
        if head.records or head.type == layout.RECORDS:
            self._note(row)
        if not chunk.is_sound:
            return self._lose("the chunk's data fails its checksum", head, head.records)
        problem = None if chunk.has_block_headers else self._problem(BAD_BLOCK_HEADER, NO_LOSS)
        if not head.records:
            self._pass(head.end, 0)
            return problem
        try:
            self._group = Group(chunk), head
        except Undecodable as refusal:
            return self._lose(refusal.reason, head, head.records)
        return problem

    def _from_group(self, group: Group, head: Head, most: int) -> Frames | Problem | None:
        left = group.left
        try:
            frames, count = group.take(most, self._keep)
        except Undecodable as refusal:
            return self._lose(refusal.reason, head, left)
        run = Frames(frames, 0, len(frames), count, self.record, None)
        self._group = self._group if group.left else None
        self._pass(head.start if group.left else head.end, count)
        return run

    def _cut_or_damaged(self, head: Head | None) -> Problem:
        start, left = self._offset, self._file.size - self._offset
        if not self._footer and (head or left < HEAD_READ):
            # A footer has one record for each chunk plus one, and no group is larger than the
            # first.
            if head and head.records == self._chunks + 1 > self._largest_group > 0:
                return self._end("the file ends inside its footer", NO_LOSS)
            lost = counted(head.records, "record") if head else "the chunk"
            what = f"the file ends {counted(left, 'byte')} into a chunk, and has no footer"
            return self._end(what, f"that loses {lost}, and any records that came after it")
        what = "the chunk runs into the footer" if head else "the chunk's header fails its checksum"
        problem, before = self._problem(what, ""), self.record
        self._recovery = self._recovery or Recovery(self._file, self._footer)
        self._offset, self.record = self._recovery.after(start)
        self.watcher = None
        size = counted(self._offset - start, "byte")
        if before is None or self.record is None or self.record < before:
            self._loss = f"{size} with an unknown number of records are lost"
        else:
            self._loss = _loss(self.record - before, size)
        return problem

    def _lose(self, what: str, head: Head, records: int) -> Problem | None:
        problem = self._problem(what, _loss(records, counted(head.end - head.start, "byte")))
        self._group = None
        self._pass(head.end, records)
        if not has(what, Unsupported):
            return problem
        # The other chunks will be unsupported too, so continue only to check their hashes.
        self._loss, self._ended = "its records are left out", self._keep
        self.watcher = None if self._ended else self.watcher
        is_first, self._has_refused = not self._has_refused, True
        return problem if is_first else None

    def _heads(self, most: int) -> NDArray[np.int64]:
        self._load(HEAD_READ)
        return heads(self._data, self._data_at, self._offset, self._stop, most)

    def _load(self, size: int) -> None:
        """Loads `size` bytes at the current offset into `_data`, as far as they exist."""
        if self._offset + size > self._data_at + len(self._data):
            self._data = self._file.read_at(self._offset, max(size, self._read_size))
            self._data_at = self._offset
            self._read_size = min(4 * self._read_size, PIECE)

    def _note(self, rows: NDArray[np.int64]) -> None:
        self._chunks += len(rows)
        self._largest_group = max(self._largest_group, int(rows[0, RECORDS]))
        if self.watcher:
            self.watcher(rows)

    def _pass(self, offset: int, records: int) -> None:
        self._offset = offset
        if self.record is not None:
            self.record += records

    def _problem(self, what: str, loss: str) -> Problem:
        self._loss = loss
        return Problem(what, self._file.path, self.record, self._offset)

    def _end(self, what: str, loss: str) -> Problem:
        self._ended = True
        return self._problem(what, loss)


def _loss(records: int, size: str) -> str:
    if not records:
        return NO_LOSS
    return f"{counted(records, 'record')} ({size}) {'is' if records == 1 else 'are'} lost"
