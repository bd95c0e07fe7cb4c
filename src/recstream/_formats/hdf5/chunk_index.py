"""A dataset's B-tree of chunks, written along with the chunks in bounded memory."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field
from typing import Any

from recstream._formats.hdf5 import structures
from recstream._formats.hdf5.structures import NODE_ENTRIES, NODE_RIGHT_SIBLING, UNDEFINED, Chunk
from recstream._io.sink import Sink

_ENTRY = struct.Struct("<3Q")
_NO_SIBLING = struct.pack("<Q", UNDEFINED)


@dataclass
class _Level:
    # The entries of the node being filled. They are packed, since a thousand columns may each have
    # several levels.
    entries: bytearray = field(default_factory=bytearray)
    last_node: int = UNDEFINED


class ChunkIndex:
    """Chunks must come in the order of their rows."""

    def __init__(self, sink: Sink, rank: int) -> None:
        self._sink = sink
        self._rank = rank
        self._levels: list[_Level] = []

    def add(self, chunk: Chunk, level: int = 0) -> None:
        if level == len(self._levels):
            self._levels.append(_Level())
        if len(self._levels[level].entries) == NODE_ENTRIES * _ENTRY.size:
            self.add(self._write_node(level, end_row=chunk[0]), level + 1)
        self._levels[level].entries += _ENTRY.pack(*chunk)

    def save(self) -> list[Any]:
        return [[level.entries, level.last_node] for level in self._levels]

    def restore(self, saved: list[Any]) -> None:
        self._levels = [_Level(bytearray(entries), last_node) for entries, last_node in saved]

    def finish(self, end_row: int) -> int:
        """Returns the root's address. `end_row` is the row at which another chunk would start."""
        level = 0
        while level + 1 < len(self._levels):
            self.add(self._write_node(level, end_row), level + 1)
            level += 1
        return self._write_node(level, end_row)[2]

    def _write_node(self, number: int, end_row: int) -> Chunk:
        """Writes a level's node, and returns its entry for the level above."""
        level, address = self._levels[number], self._sink.size
        entries, left = list(_ENTRY.iter_unpack(level.entries)), level.last_node
        self._sink.write(structures.index_node(number, left, entries, end_row, self._rank))
        if left != UNDEFINED:
            self._sink.patch(left + NODE_RIGHT_SIBLING, _NO_SIBLING, struct.pack("<Q", address))
        self._sink.provisional[address + NODE_RIGHT_SIBLING] = _NO_SIBLING
        self._levels[number] = _Level(last_node=address)
        return entries[0][0], entries[0][1], address
