"""Stores a shuffle's encoded records in a spool file, and reads them back in random order.

Each record gets a key that is derived from the seed and its input's position. The records are then
sorted by key.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator

import numpy as np

from recstream import _platform
from recstream._commit.checkpoint import ResumePoint
from recstream._commit.proof import disturbed
from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._core.sorting import LARGEST_RECORD
from recstream._failures import naming
from recstream._io.names import FAR_SPOOL, SPOOL
from recstream._io.sink import Sink, Staged
from recstream._io.sorter import Sorter, merged, scattered, seeded
from recstream._message import spelled
from recstream._writer.blocks import Blocks
from recstream._writer.sizes import Budget
from recstream.errors import RecordError

_TOO_LARGE = spelled("it takes 4 GiB or more, which is too much for {shuffle=True}; split it")


class Shuffle:
    """Only the I/O thread calls its methods."""

    def __init__(self, staging: Staging, seed: int, budget: Budget, earlier: ResumePoint) -> None:
        self.spool = earlier.spooled.files[SPOOL] if earlier.spooled else None  # set once complete
        self._staging = staging
        self._secrets = seeded(seed, 2)
        self._budget = budget
        self._begun = earlier.end.files.get(SPOOL)
        self._name = self._begun.name if self._begun else FAR_SPOOL if staging.spool_dir else SPOOL
        self._open: tuple[Sink, Sorter] | None = None

    @property
    def runs(self) -> int:
        """The number of sorted runs that this writer has added to the spool file."""
        return self._open[1].runs if self._open else 0

    def add(self, block: Block, start: int, position: int) -> None:
        """Adds the records from `start` on. `position` is the first one's input position."""
        edges = np.frombuffer(block.edges(start, block.count), np.int64)
        if block.size > LARGEST_RECORD and (sizes := np.diff(edges)).max() > LARGEST_RECORD:
            raise RecordError(_TOO_LARGE, position + int(sizes.argmax()))
        positions = np.arange(position, position + block.count - start, dtype=np.uint64)
        self._opened()[1].add(
            block.view(0, block.count), edges, scattered(positions, self._secrets)
        )

    def flushed(self) -> Sink:
        """Writes all records so far to the spool file, and returns its sink."""
        sink, sorter = self._opened()
        sorter.end_run()
        return sink

    def finish(self) -> Staged:
        self.spool = self.flushed().finish()
        self._open = None
        return self.spool

    def blocks(self, skip: int, blocks: Blocks) -> Generator[Block, None, None]:
        """Yields the records in shuffled order, omitting the first `skip`."""
        assert self.spool is not None
        folder, name = self._staging.unfinished.place_of(self._name)
        path = folder.path(name)
        try:
            with _reading(path) as descriptor:
                merge = merged(descriptor, self.spool.size, self._budget.shuffle)
                merge.skip(skip)
                while (size := merge.next_size) is not None:
                    merge.fill(block := blocks.take(size))
                    yield block
        except (ValueError, FileNotFoundError):
            self.remove()  # its version may be unchanged, so a resume would trust it
            raise disturbed(
                path, "is missing, or no longer has the bytes that were written"
            ) from None

    def remove(self) -> None:
        self._staging.remove(self._name)

    def _opened(self) -> tuple[Sink, Sorter]:
        if self._open is None:
            staging, size = self._staging, self._budget.block
            sink = (
                staging.reopen(self._begun, size)
                if self._begun
                else staging.create(self._name, size)
            )
            self._open = sink, Sorter(sink.write_with, self._budget.shuffle)
        return self._open


@contextlib.contextmanager
def _reading(path: str) -> Iterator[int]:
    descriptor = _platform.open(path, os.O_RDONLY)
    try:
        with naming(path):
            yield descriptor
    finally:
        os.close(descriptor)
