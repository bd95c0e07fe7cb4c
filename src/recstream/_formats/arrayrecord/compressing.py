"""Compresses records with zstd in the thread pool, one by one so each can be read alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recstream._core.block import Block
from recstream._formats.arrayrecord.layout import MARGIN
from recstream._io.deflate import PIECE_SIZE
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task

LEVEL = 3  # array_record's default
_ZSTD = pa.Codec("zstd", LEVEL)
_LEAST_SAVING = 16  # bytes; a compressed chunk needs about this many to store its sizes
_SMALLEST_TRIED = 64


class Piece(NamedTuple):
    """Consecutive records, in the form that `Laying` accepts."""

    data: bytes
    edges: NDArray[np.int64]
    margin: int
    plain: NDArray[np.int64]


class Compressor:
    """Holds at most `window` pieces. The output does not depend on where the pieces are split."""

    def __init__(self, pool: Pool, window: int) -> None:
        self._pool = pool
        self._room = window * PIECE_SIZE
        self._pending: deque[tuple[Task[Piece], int]] = deque()

    def add(self, block: Block, start: int, stop: int) -> Iterator[Piece]:
        """Submits records, and yields the pieces that are ready, in order."""
        edges = np.frombuffer(block.edges(start, stop), np.int64)
        while len(edges) > 1:
            count = max(int(edges.searchsorted(edges[0] + PIECE_SIZE)) - 1, 1)
            view = block.view(start, start + count)
            while self._pending and (len(view) > self._room or self._pending[0][0].done):
                yield self._oldest()
            # The block will be reused, so a piece that is left pending needs a copy.
            data = view if len(view) > self._room else memoryview(bytes(view))
            job = partial(_compress, data, edges[: count + 1] - edges[0])
            self._pending.append((Task(self._pool, job), len(view)))
            self._room -= len(view)
            if self._room < 0:
                yield self._oldest()
            start, edges = start + count, edges[count:]

    def drain(self) -> Iterator[Piece]:
        while self._pending:
            yield self._oldest()

    def _oldest(self) -> Piece:
        task, size = self._pending.popleft()
        self._room += size
        return task.result()


def _compress(data: memoryview, edges: NDArray[np.int64]) -> Piece:
    """A record that would not shrink is stored as it is."""
    stored, plain = list[bytes](), np.zeros(len(edges) - 1, np.int64)
    for number, (start, stop) in enumerate(pairwise(edges.tolist())):
        record = data[start + MARGIN : stop]
        frame = _ZSTD.compress(record, True) if len(record) >= _SMALLEST_TRIED else None
        if frame and len(frame) + _LEAST_SAVING < len(record):
            plain[number] = len(record)
            stored.append(frame)
        else:
            stored.append(bytes(record))
    return Piece(b"".join(stored), np.cumsum([0, *map(len, stored)], dtype=np.int64), 0, plain)
