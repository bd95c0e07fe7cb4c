"""Where a file's records are, in memory that does not grow with their number."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from recstream._formats.arrayrecord.footer import RECORDS, START, Footer
from recstream._formats.arrayrecord.groups import inflated
from recstream._formats.arrayrecord.scanning import heads, singles
from recstream._formats.tfrecord.frames import Frames
from recstream._io.source import OpenFile

_MOST_KEPT = 16384
_NEIGHBOURS = 128 * 1024  # the most that `single` reads for one record


class Stretch(NamedTuple):
    """Some chunks in a row."""

    offset: int
    size: int
    record: int  # the first one's number
    records: int


class Index:
    """Every so many of the footer's chunks. Their headers lead to the rest. It never changes."""

    def __init__(self, footer: Footer) -> None:
        self.count = footer.summary.records
        self._has_groups = footer.summary.chunks != self.count
        self._offsets, self._firsts = array("q"), array("q")
        stride, seen = footer.summary.chunks // _MOST_KEPT + 1, 0
        while len(rows := footer.take()):
            counts, kept = rows[:, RECORDS], slice(-seen % stride, None, stride)
            firsts = footer.listed - np.cumsum(counts[::-1])[::-1]
            self._offsets.frombytes(rows[kept, START].tobytes())
            self._firsts.frombytes(firsts[kept].tobytes())
            seen += len(rows)
        self._offsets.append(footer.offset)
        self._firsts.append(self.count)

    def around(self, record: int) -> Stretch:
        """It is empty if there are not that many records."""
        if record >= self.count:
            return Stretch(self._offsets[-1], 0, self.count, 0)
        place = bisect_right(self._firsts, record) - 1
        offset, first = self._offsets[place], self._firsts[place]
        size, records = self._offsets[place + 1] - offset, self._firsts[place + 1] - first
        return Stretch(offset, size, first, records)

    def single(self, file: OpenFile, record: int) -> Frames | None:
        """In one read, if it is small, sound and alone in its chunk. A `Walk` takes all others."""
        offset, size, first, _ = self.around(record)
        if self._has_groups or size > _NEIGHBOURS:
            return None
        data, place = file.read_at(offset, size), record - first
        rows = heads(data, offset, offset, offset + size, place + 1)
        if rows[:, RECORDS].tolist() != [1] * (place + 1):
            return None
        frames, end, count = singles(data, offset, rows[place:], inflated)
        return Frames(frames, 0, end, count, record, None) if count else None
