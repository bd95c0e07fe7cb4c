"""One chunk of any size, read in pieces."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from recstream._formats.arrayrecord.highway import highway_hash
from recstream._formats.arrayrecord.laying import end_of
from recstream._formats.arrayrecord.layout import BLOCK, BLOCK_HEADER, HEADER
from recstream._formats.arrayrecord.scanning import heads, stripped
from recstream._io.source import Content, OpenFile

PIECE = 1024 * 1024
HEAD_READ = HEADER + BLOCK_HEADER  # enough for a chunk's header at any offset


class Head(NamedTuple):
    """A chunk header whose hash is valid. It is one row of the result of `heads`."""

    start: int
    plain: int  # the size of its records
    records: int
    end: int
    length: int  # of its data
    type: int
    data_hash: int  # as a signed number


def head_at(file: OpenFile, offset: int) -> Head | None:
    rows = heads(file.read_at(offset, HEAD_READ), offset, offset, sys.maxsize, 1)
    return Head(*rows[0].tolist()) if len(rows) else None


def chunk_around(file: Content, block: int) -> range | None:
    """Returns the byte range of the chunk around the block header at `block`, if that is valid."""
    data = file.read_at(block, BLOCK_HEADER)
    stated, back, on = (int.from_bytes(data[at : at + 8], "little") for at in (0, 8, 16))
    is_sound = len(data) == BLOCK_HEADER and stated == highway_hash([data[8:]])
    return (
        range(block - back, block + on) if is_sound and back <= block and 0 < on < 2**61 else None
    )


class Chunk:
    """A chunk, which must end within the file. Creating it reads it all, and keeps a small one."""

    def __init__(self, file: OpenFile, head: Head) -> None:
        self.head, self._file = head, file
        self.has_block_headers = True  # whether its block headers are valid
        self._held: bytes | None = None
        self.is_sound = highway_hash(self._pieces()) == head.data_hash % 2**64
        padding = end_of(head.start, HEADER + head.length)
        for block in range(padding + -padding % BLOCK, head.end, BLOCK):
            self.has_block_headers &= chunk_around(file, block) == range(head.start, head.end)

    def read(self, start: int, size: int) -> bytes:
        """Returns bytes of the chunk's data. The range must be within the data."""
        if self._held is not None:
            return self._held[start : start + size]
        return self._read(HEADER + start, size)

    def _pieces(self) -> Iterator[bytes]:
        length = self.head.length
        first = self._read(0, HEADER + min(length, PIECE))[HEADER:]
        self._held = first if length <= PIECE else None
        yield first
        for start in range(PIECE, length, PIECE):
            yield self._read(HEADER + start, min(PIECE, length - start))

    def _read(self, start: int, size: int) -> bytes:
        offset = end_of(self.head.start, start)
        stored = self._file.read_at(offset, end_of(offset, size) - offset)
        data, is_sound = stripped(stored, offset, self.head.start, self.head.end)
        self.has_block_headers &= is_sound
        return data
