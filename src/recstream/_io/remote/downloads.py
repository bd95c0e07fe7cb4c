"""Reads an object in ranges. The longer the reads stay sequential, the further it reads ahead."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task

LARGEST_RANGE = 4 * 2**20
STREAMS = 8
_SMALLEST_RANGE = 64 * 1024  # a request costs as much as this many bytes
_GROWTH = 7  # bytes to fetch ahead for each byte that was read sequentially


class _Range(NamedTuple):
    start: int
    stop: int
    data: Callable[[], bytes]


class Download:
    """A reader with read-ahead, for use by one thread at a time.

    `fetch(start, stop)` must return exactly those bytes or raise an error. The download holds the
    ranges that its `streams` are fetching. It also keeps about one range behind the read position,
    because the caller may go back to the start of a record.
    """

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, streams: int) -> None:
        self._fetch, self._size, self._streams = fetch, size, streams
        self._pool, self._process = Pool(streams), os.getpid()
        self._ranges: deque[_Range] = deque()  # contiguous, in order
        self._first = self._last = 0  # the start and the end of the current sequential reads

    def close(self) -> None:
        self._pool.stop()
        self._ranges.clear()

    def read_at(self, offset: int, size: int) -> bytes:
        if self._process != os.getpid():  # a forked child has none of the threads
            self._pool, self._process = Pool(self._streams), os.getpid()
            self._ranges.clear()
        gap = min(max(self._last - self._first, 2 * _SMALLEST_RANGE), LARGEST_RANGE)
        if not max(self._first, self._last - LARGEST_RANGE) <= offset <= self._last + gap:
            self._first = offset
        ahead, stop = _GROWTH * (offset - self._first), min(offset + size, self._size)
        self._last, pieces = stop, []
        try:
            while offset < stop:
                found = self._range_at(offset, stop, ahead)
                pieces.append(memoryview(found.data())[offset - found.start : stop - found.start])
                offset = found.stop
        except BaseException:
            self._ranges.clear()  # so that the next read tries again
            raise
        return b"".join(pieces)

    def _range_at(self, offset: int, stop: int, ahead: int) -> _Range:
        """Returns the range that contains `offset`, and starts to fetch the ranges after it."""
        ranges = self._ranges
        if ranges and not ranges[0].start <= offset <= ranges[-1].stop:
            ranges.clear()
        while ranges and ranges[0].stop < offset - LARGEST_RANGE // 2:
            ranges.popleft()
        coming = [each for each in ranges if each.stop > offset]
        start, goal = ranges[-1].stop if ranges else offset, min(stop + ahead, self._size)
        size = min(max(stop - offset, ahead // 4, _SMALLEST_RANGE), LARGEST_RANGE)
        while start < goal and len(coming) <= self._streams:
            end = min(start + size, self._size)
            fetch = partial(self._fetch, start, end)
            # A lone range is not worth a thread.
            is_lone = not coming and end >= goal
            data = partial(bytes, fetch()) if is_lone else Task(self._pool, fetch).result
            coming.append(_Range(start, end, data))
            ranges.append(coming[-1])
            start = end
        return coming[0]
