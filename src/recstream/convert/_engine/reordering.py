"""A temporary copy, in output order, of a source that is fast to read only in its own order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from recstream._core.block import Block
from recstream._core.sorting import HEAD_SIZE, Merge
from recstream._io.sink import Copy
from recstream._io.sorter import Sorter, merged
from recstream.convert._engine.order import Indexes
from recstream.convert._engine.output import Output

# Chunks of inputs in ascending order, with the output position of each input.
Placing = Iterable[tuple[Indexes, Indexes]]
# The concatenated bytes of some inputs, the offsets between them, and their output positions.
Batch = tuple[bytes | memoryview, Indexes, Indexes]

_MEMORY = 8 * 1024 * 1024
_PIECE = 256 * 1024


def size_of_a_copy(size: int, count: int) -> int:
    return size + count * HEAD_SIZE


class Reordered:
    """Reads each input of the copy once, in order of output position."""

    def __init__(self, merge: Merge) -> None:
        self._merge = merge

    def rows(self, count: int, size: int) -> Block:
        """Returns the next `count` inputs, each of which has `size` bytes."""
        block = Block(count * (size + 8))
        block.reset(0, 1, count * size)
        self._merge.fill(block)
        return block

    def __iter__(self) -> Iterator[memoryview]:
        while (size := self._merge.next_size) is not None:
            self._merge.fill(block := Block(max(size, _PIECE)))
            yield from (block.view(index, index + 1) for index in range(block.count))


@contextmanager
def reordered(out: Output, batches: Iterable[Batch]) -> Iterator[Reordered]:
    with out.scratch_file() as file:
        sorter = Sorter(_appending(file.write), _MEMORY)
        for data, edges, positions in batches:
            sorter.add(data, edges, positions.astype(np.uint64))
            del data  # frees it before the next batch is read
        sorter.end_run()
        del sorter
        file.flush()
        yield Reordered(merged(file.fileno(), file.tell(), _MEMORY))


def _appending(write: Callable[[memoryview], object]) -> Callable[[int, Copy], None]:
    buffer = memoryview(bytearray(_PIECE))

    def write_with(size: int, copy: Copy) -> None:
        for done in range(0, size, _PIECE):
            copy(piece := buffer[: size - done], done)
            write(piece)

    return write_with
