"""Locates a file's records, in memory that does not grow with their number."""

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
_NEIGHBOURS = 128 * 1024  # the maximum number of bytes that `single` reads for one record


class Stretch(NamedTuple):
    """Consecutive chunks."""

    offset: int
    size: int
    record: int  # the first one's number
    records: int


class Index:
    """An immutable, sparse table of the footer's chunks. Chunk headers lead to the others."""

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
        """Returns the stretch that holds `record`, which is empty if there is no such record."""
        if record >= self.count:
            return Stretch(self._offsets[-1], 0, self.count, 0)
        place = bisect_right(self._firsts, record) - 1
        offset, first = self._offsets[place], self._firsts[place]
        size, records = self._offsets[place + 1] - offset, self._firsts[place + 1] - first
        return Stretch(offset, size, first, records)

    def single(self, file: OpenFile, record: int) -> Frames | None:
        """Fetches a small, intact record that is alone in its chunk, in one read.

        Returns None for any other record, which a `Walk` must read.
        """
        offset, size, first, _ = self.around(record)
        if self._has_groups or size > _NEIGHBOURS:
            return None
        data, place = file.read_at(offset, size), record - first
        rows = heads(data, offset, offset, offset + size, place + 1)
        if rows[:, RECORDS].tolist() != [1] * (place + 1):
            return None
        frames, end, count = singles(data, offset, rows[place:], inflated)
        return Frames(frames, 0, end, count, record, None) if count else None
