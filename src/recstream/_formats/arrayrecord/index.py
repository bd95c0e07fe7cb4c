"""Where a file's records are, in memory that does not grow with their number."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from recstream._formats.arrayrecord.footer import RECORDS, START, Footer

_MOST_KEPT = 16384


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
