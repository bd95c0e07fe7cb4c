"""Where the records of a plain file start."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._core.scan import HEAD_SIZE, frame_edges, sound_frames
from recstream._formats.reading import CURE, with_clause
from recstream._formats.tfrecord.frames import Frames, Walk
from recstream._io.source import OpenFile
from recstream._problem import Problem
from recstream.errors import CorruptDataError

_MOST_KEPT = 16384
_LARGEST_READ = 256 * 1024
_NEIGHBOURS = 64 * 1024  # the most that is read along with a record
_LARGE_FRAME = 16 * 1024  # from here on, a read for each header is quicker than reading through


class Offsets:
    """The offset of every so many records, found by their headers alone. It never changes.

    `_kept` has that of every `_stride`th record. Whenever it fills, every other one is dropped.
    """

    def __init__(self, file: OpenFile) -> None:
        self.count = 0  # of the records before `problem`
        self.problem: Problem | None = None
        self._kept = array("q")
        self._stride = 1
        self._end = 0
        for edges in _edges(file, 0, sys.maxsize, _LARGE_FRAME):
            starts = edges[:-1]
            self._kept.frombytes(starts[-self.count % self._stride :: self._stride].tobytes())
            self.count += len(starts)
            self._end = int(edges[-1])
            while len(self._kept) > _MOST_KEPT:
                self._kept = self._kept[::2]
                self._stride *= 2
        if self._end < file.size:
            damage = next(Walk(file, None, record=self.count, offset=self._end).runs())
            assert isinstance(damage, Problem)
            self.problem = with_clause(damage, CURE)

    def find(self, file: OpenFile, record: int) -> int:
        """The offset of `record`, or of the end if there are not that many."""
        if record >= self.count:
            if self.problem:
                raise CorruptDataError(self.problem)
            return self._end
        index, further = divmod(record, self._stride)
        offset = self._kept[index]
        for edges in _edges(file, offset, further, self._end // self.count + 1):
            offset = int(edges[-1])
        return offset

    def frame(self, file: OpenFile, record: int) -> Frames | None:
        """That record's, if it is sound and one read of little else can fetch it."""
        if record >= self.count:
            return None
        index, further = divmod(record, self._stride)
        offset = self._kept[index]
        size = (self._kept[index + 1] if index + 1 < len(self._kept) else self._end) - offset
        if self._stride > 1 and size > _NEIGHBOURS:
            return None
        data = file.read_at(offset, size)
        start = min(int(frame_edges(data, 0, further)[-1]), size) if further else 0
        count, stop = sound_frames(data, start, 1)
        return Frames(data, start, stop, 1, record, offset + start) if count else None


def skip(file: OpenFile, count: int) -> Walk:
    """A walk that starts after so many records, or at any damage to their headers."""
    record = offset = 0
    for edges in _edges(file, 0, count, _LARGE_FRAME):
        record, offset = record + len(edges) - 1, int(edges[-1])
    return Walk(file, None, record=record, offset=offset)


def _edges(file: OpenFile, offset: int, most: int, typical: int) -> Iterator[NDArray[np.int64]]:
    """The edges of up to `most` whole frames, many at a time. `typical` guesses their size."""
    while most:
        size = HEAD_SIZE if typical >= _LARGE_FRAME else min(most * typical, _LARGEST_READ)
        edges = frame_edges(file.read_at(offset, size), 0, most) + offset
        if edges[-1] > file.size:
            edges = edges[:-1]
        count, end = len(edges) - 1, int(edges[-1])
        if not count:
            return
        yield edges
        most, typical, offset = most - count, (end - offset) // count, end
