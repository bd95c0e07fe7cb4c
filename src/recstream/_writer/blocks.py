"""Reuses blocks, and aligns each so that the sink can write it without a copy."""

from __future__ import annotations

from collections import deque

from recstream._core.block import Block
from recstream._io.folder import ALIGNMENT
from recstream._io.sink import grain, round_end
from recstream._writer.sizes import BLOCK_MARGIN


class Blocks:
    """The thread that holds the writer's turn takes and sends blocks.

    The I/O thread returns them.
    """

    def __init__(self, size: int, file_size: int = 0) -> None:
        self._size = size
        self._room = size + size // BLOCK_MARGIN
        self._grain = grain(size)
        self._spare: deque[Block] = deque()
        self._sent = 0  # bytes
        self._returned = 0
        # The open file's size minus `_returned`. It predicts the file offset of the next block. A
        # wrong prediction, as after the start of a new shard, only costs a copy.
        self._drift = file_size

    def is_oversized(self, room: int) -> bool:
        return room > self._room

    def take(self, room: int) -> Block:
        # A disk write may still be reading the most recently returned block.
        if self._spare and not self._spare[0].views and not self.is_oversized(room):
            block = self._spare.popleft()
        else:
            block = Block(max(room, self._room) + self._grain)
        start = self._sent + self._drift
        block.reset(start % self._grain, self._grain, round_end(start, self._size) - start)
        return block

    def send(self, block: Block) -> None:
        self._sent += block.size

    def give_back(self, block: Block, file_size: int) -> None:
        self._returned += block.size
        self._drift = file_size - self._returned
        self.recycle(block)

    def recycle(self, block: Block) -> None:
        if not self.is_oversized(block.capacity - self._grain - ALIGNMENT):
            self._spare.append(block)

    def free(self) -> None:
        self._spare.clear()
