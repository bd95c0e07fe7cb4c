"""Finds the offsets of the records in an uncompressed file."""

from __future__ import annotations

import io
import sys
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._core.crc import crc32c
from recstream._core.scan import HEAD_SIZE, OVERHEAD, frame_edges, sound_frames
from recstream._formats.reading import CURE, with_clause
from recstream._formats.tfrecord.frames import Frames, Walk
from recstream._io.source import OpenFile, PinnedFile
from recstream._problem import Problem
from recstream.errors import CorruptDataError

Edges = NDArray[np.int64]  # the starts of consecutive frames, and the end of the last one

_MOST_KEPT = 16384
_LARGEST_READ = 256 * 1024
_INDEX_READ = 1024 * 1024
_NEIGHBOURS = 64 * 1024  # the maximum number of bytes read along with a record
_LISTED_NEIGHBOURS = 2 * 2**20  # the same limit with an index, which is used where reads are slow
_LARGE_FRAME = 16 * 1024  # for frames this large, reading each header beats reading everything


class Offsets:
    """An immutable, sparse table of record offsets, built from the headers or from an index.

    `_kept` holds the offset of every `_stride`th record. Whenever it fills up during construction,
    every other entry is dropped.
    """

    def __init__(self, file: OpenFile, listed: Iterable[Edges] | None = None) -> None:
        self.count = 0  # of the records before `problem`
        self.problem: Problem | None = None
        self._kept = array("q")
        self._stride = 1
        self._end = 0
        self._neighbours = _LISTED_NEIGHBOURS if listed else _NEIGHBOURS
        for edges in listed or _edges(file, 0, sys.maxsize, _LARGE_FRAME):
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
        """Returns the offset of `record`, or of the end of the file if there is no such record."""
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
        """Returns the record's frame, if it is intact and one small read can fetch it."""
        if record >= self.count:
            return None
        index, further = divmod(record, self._stride)
        offset = self._kept[index]
        size = (self._kept[index + 1] if index + 1 < len(self._kept) else self._end) - offset
        if self._stride > 1 and size > self._neighbours:
            return None
        data = file.read_at(offset, size)
        start = min(int(frame_edges(data, 0, further)[-1]), size) if further else 0
        count, stop = sound_frames(data, start, 1)
        return Frames(data, start, stop, 1, record, offset + start) if count else None


def indexed(file: OpenFile, index: PinnedFile, crc: int) -> Offsets | None:
    """Builds the offsets from DALI's index. Returns None unless the index matches `crc`."""
    try:
        with index.open() as lines:
            return Offsets(file, _listed_edges(lines, crc, file.size))
    except (ValueError, FileNotFoundError, CorruptDataError):
        return None


def _listed_edges(index: OpenFile, crc: int, size: int) -> Iterator[Edges]:
    """Parses lines of offset and length. Raises `ValueError` unless they cover `size` bytes."""
    found, end, rest = 0, 0, b""
    for offset in range(0, index.size, _INDEX_READ):
        found = crc32c(data := index.read_at(offset, _INDEX_READ), found)
        lines, _, rest = (rest + data).rpartition(b"\n")
        if not lines.strip():
            raise ValueError
        pairs = np.loadtxt(io.BytesIO(lines), np.int64, comments=None, ndmin=2, usecols=(0, 1))
        edges = np.append(end, end + pairs[:, 1].cumsum())
        if (edges[:-1] != pairs[:, 0]).any() or pairs[:, 1].min() < OVERHEAD:
            raise ValueError
        end = int(edges[-1])
        yield edges
    if (found, end) != (crc, size):
        raise ValueError


def skip(file: OpenFile, count: int) -> Walk:
    """Returns a walk that starts after `count` records, or at an earlier damaged header."""
    record = offset = 0
    for edges in _edges(file, 0, count, _LARGE_FRAME):
        record, offset = record + len(edges) - 1, int(edges[-1])
    return Walk(file, None, record=record, offset=offset)


def _edges(file: OpenFile, offset: int, most: int, typical: int) -> Iterator[Edges]:
    """Yields the edges of up to `most` complete frames. `typical` estimates a frame's size."""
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
