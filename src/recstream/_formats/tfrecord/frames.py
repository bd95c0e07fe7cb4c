"""Walks through a file's frames, checking each, and can continue past damage."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from recstream._core.scan import HEAD_SIZE, OVERHEAD, find_head, sound_frames, stated_length
from recstream._formats.reading import LARGEST_INFLATED_RECORD, content_of
from recstream._formats.tfrecord.recovery import Recovery, payload_is_sound
from recstream._io.source import OpenFile
from recstream._problem import Problem
from recstream._wording import counted

# Reads start small, in case only one record is wanted, and grow to the size of a core's cache.
_FIRST_READ = 4096
_LARGEST_READ = 1024 * 1024
_LONGEST_RUN = 1024  # records; once decoded, tiny ones take far more memory than their bytes


class Frames(NamedTuple):
    """Consecutive intact frames, stored in `data[start:stop]`."""

    data: bytes
    start: int
    stop: int
    records: int
    record: int | None  # the first record's number, or None if damage has made it unknown
    offset: int | None  # of `start` in the file's content, or None if the file is not in frames


class Walk:
    """One pass over a file. Without `keep`, a large record is checked in pieces and discarded."""

    def __init__(
        self,
        file: OpenFile,
        compression: str | None,
        keep: bool = True,
        record: int = 0,
        offset: int = 0,
    ) -> None:
        self.content = content_of(file, compression)
        self._path = file.path
        self._size = None if compression else file.size
        self._recovery = None if compression else Recovery(file)
        self._keep = keep
        self._record: int | None = record
        self._offset = offset
        self._data = b""
        self._data_at = offset
        self._read_size = _FIRST_READ
        # The length in the damaged frame's header, if the header is intact.
        self._length: int | None = None
        self._ended = False

    def runs(self, most: int = sys.maxsize) -> Iterator[Frames | Problem]:
        """Yields up to `most` records. After a `Problem`, stop or call `recover`.

        A problem says only what is wrong. The caller adds the advice, or what was lost.
        """
        while most > 0 and not self._ended:
            start = self._load(HEAD_SIZE)
            count, stop = sound_frames(self._data, start, min(most, _LONGEST_RUN))
            step = self._run(start, stop, count) if count else self._next_frame(start)
            if step is None:
                return
            if isinstance(step, Frames):
                most -= step.records
                self._advance(step.stop - step.start, step.records)
            yield step

    def recover(self) -> str:
        """Skips past the last `Problem`, and returns a description of what is lost."""
        start = self._offset
        if self._ended:
            lost = self.content.measure() - start
            if self.content.fault is None:
                return f"1 record ({counted(lost, 'byte')}) is lost, and any that came after it"
            return "whatever it held from there on is lost"
        end = None if self._length is None else start + OVERHEAD + self._length
        if self._recovery and end is None:
            end = self._recovery.end_of_damaged_header(start)
        elif self._recovery and end is not None:
            end = self._recovery.end_of_damaged_payload(start, end)
        if end is not None:
            self._advance(end - start, 1)
            return f"1 record ({counted(end - start, 'byte')}) is lost"
        self._record = None
        self._find_head()
        return f"{counted(self._offset - start, 'byte')} with an unknown number of records are lost"

    def _next_frame(self, start: int) -> Frames | Problem | None:
        """Examines a frame that is damaged or only partly loaded. Returns None at a clean end."""
        self._length = length = stated_length(self._data, start)
        if length is None:
            if len(self._data) - start >= HEAD_SIZE:
                return self._problem("the record's length fails its checksum")
            if start < len(self._data) or self.content.fault:
                return self._end("the file ends inside the record's header")
            return None
        size = OVERHEAD + length
        if self._size is None and length > LARGEST_INFLATED_RECORD:
            self._length = None
            return self._problem(
                f"the record claims {length:,} bytes, and the limit in a compressed file is 2 GiB"
            )
        if self._size is not None and self._offset + size > self._size:
            return self._end(_cut_record(length, self._size - self._offset))
        if self._keep or size <= _LARGEST_READ:
            start = self._load(size)
            whole = len(self._data) - start >= size
            if sound_frames(self._data, start, 1)[0]:
                return self._run(start, start + size, 1)
        else:
            sound = payload_is_sound(self.content, self._offset, length)
            self._data, self._data_at = b"", self._offset
            whole = sound is not None
            if sound:
                return self._run(0, size, 1)
        if whole:
            return self._problem("the record's data fails its checksum")
        return self._end(_cut_record(length, self.content.measure() - self._offset))

    def _find_head(self) -> None:
        """Moves to the next valid header, or to the end."""
        longest = LARGEST_INFLATED_RECORD if self._size is None else self._size - self._offset
        self._offset += 1
        while True:
            start = self._load(HEAD_SIZE)
            if len(self._data) - start < HEAD_SIZE:
                self._offset = self._data_at + len(self._data)
                return
            found = find_head(self._data, start, longest)
            if found is not None:
                self._offset = self._data_at + found
                return
            self._offset = self._data_at + len(self._data) - HEAD_SIZE + 1

    def _load(self, size: int) -> int:
        """Loads up to `size` bytes at the current offset, and returns their start in `_data`."""
        if self._offset + size > self._data_at + len(self._data):
            self._data = self.content.read_at(self._offset, max(size, self._read_size))
            self._data_at = self._offset
            self._read_size = min(4 * self._read_size, _LARGEST_READ)
        return self._offset - self._data_at

    def _advance(self, size: int, records: int) -> None:
        self._offset += size
        if self._record is not None:
            self._record += records

    def _run(self, start: int, stop: int, records: int) -> Frames:
        return Frames(self._data, start, stop, records, self._record, self._offset)

    def _problem(self, what: str) -> Problem:
        return Problem(what, self._path, self._record, self._offset)

    def _end(self, what: str) -> Problem:
        self._ended = True
        return self._problem(self.content.fault or what)


def _cut_record(length: int, present: int) -> str:
    return f"the file ends {counted(present, 'byte')} into a record of {OVERHEAD + length:,}"
