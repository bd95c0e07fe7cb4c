"""Writes a single gzip member or zlib stream, compressed by the worker threads.

The output must be a single member, because TensorFlow can silently drop a file's later members. So
the input is split into pieces, each piece is deflated separately and ends with a sync flush, and
the results are concatenated.
"""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from isal import isal_zlib

from recstream._core.buffers import copy_from
from recstream._io.sink import Buffer, Copy, Sink, Staged
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task

# The size is fixed so that the output depends only on the data.
PIECE_SIZE = 512 * 1024
_LEVEL = 1
# The memory for a piece, two copies of its output while that is built, and the compressor's tables.
PIECE_COST = 4 * PIECE_SIZE

# The headers have no timestamp and no name. They declare "fastest" compression and, in gzip, an
# unknown operating system.
_HEADERS = {"gzip": bytes.fromhex("1f8b08000000000004ff"), "zlib": bytes.fromhex("7801")}
_LAST_BLOCK = bytes.fromhex("0300")


class Deflater:
    """A `Stream` that compresses into a sink, with at most `window` pieces in memory.

    Only gzip may have a head. The head is stored uncompressed so that it can be patched.

    To resume, pass the result of `save` as `saved`, with a sink that is in the state it had then.
    """

    def __init__(
        self,
        out: Sink,
        container: str,
        pool: Pool,
        window: int,
        head_size: int = 0,
        saved: list[Any] | None = None,
    ) -> None:
        self._out = out
        self._gzip = container == "gzip"
        self._pool = pool
        self._window = window
        self._pending: deque[Task[list[bytes]]] = deque()
        self._piece = _new_piece()
        self._filled = 0
        self._size = 0  # total size of the submitted pieces, which `_checksum` covers
        self._update = isal_zlib.crc32 if self._gzip else isal_zlib.adler32
        self._checksum = self._update(b"")
        start = _HEADERS[container] + _stored(bytes(head_size))
        self._head_offset = len(start) - head_size
        if saved is None:
            out.write(start)
            out.provisional[self._head_offset] = bytes(head_size)
        else:
            self._size, self._checksum, begun = saved
            self.write(begun)

    def write(self, data: Buffer, crc: int | None = None) -> None:
        self.write_with(len(data), partial(copy_from, data))

    def write_with(self, size: int, copy: Copy) -> None:
        done = 0
        while done < size:
            count = min(size - done, PIECE_SIZE - self._filled)
            copy(self._piece[self._filled : self._filled + count], done)
            done += count
            self._filled += count
            if self._filled == PIECE_SIZE:
                self._submit()

    def save(self) -> list[Any]:
        """Writes all full pieces to the sink, and returns the state for a checkpoint.

        The partial piece goes into the state, because compressing it early would change the output.
        """
        self._write_pending()
        return [self._size, self._checksum, self._piece[: self._filled]]

    def finish(self, head: bytes = b"") -> Staged:
        if self._filled:
            self._submit()
        self._write_pending()
        if self._gzip:
            crc = isal_zlib.crc32_combine(isal_zlib.crc32(head), self._checksum, self._size)
            trailer = struct.pack("<II", crc, (len(head) + self._size) % 2**32)
        else:
            trailer = struct.pack(">I", self._checksum)
        self._out.write(_LAST_BLOCK + trailer)
        self._out.patch(self._head_offset, bytes(len(head)), head)
        return self._out.finish()

    def _submit(self) -> None:
        piece = self._piece[: self._filled]
        self._piece, self._filled = _new_piece(), 0
        self._pending.append(Task(self._pool, partial(_deflate, piece)))
        self._checksum = self._update(piece, self._checksum)
        self._size += len(piece)
        while self._pending and (len(self._pending) >= self._window or self._pending[0].done):
            self._write_oldest()

    def _write_pending(self) -> None:
        while self._pending:
            self._write_oldest()

    def _write_oldest(self) -> None:
        for part in self._pending.popleft().result():
            self._out.write(part)


def zlib_stream(pieces: Iterable[Buffer]) -> list[bytes]:
    """Compresses non-empty `pieces`, and returns the parts of one complete zlib stream."""
    parts, checksum = [_HEADERS["zlib"]], isal_zlib.adler32(b"")
    for piece in pieces:
        parts += _deflate(piece)
        checksum = isal_zlib.adler32(piece, checksum)
    return [*parts, _LAST_BLOCK + struct.pack(">I", checksum)]


def _new_piece() -> memoryview:
    return np.empty(PIECE_SIZE, np.uint8).data


def _deflate(piece: Buffer) -> list[bytes]:
    # Without history, ISA-L on x86 hashes the address of its own state, which occasionally changes
    # its output. So the first byte goes into a stored block, and serves as the history.
    first = bytes(piece[:1])
    compressor = isal_zlib.compressobj(_LEVEL, wbits=-isal_zlib.MAX_WBITS, zdict=first)
    rest = compressor.compress(memoryview(piece)[1:])
    return [_stored(first), rest, compressor.flush(isal_zlib.Z_SYNC_FLUSH)]


def _stored(data: bytes) -> bytes:
    """Returns an uncompressed deflate block."""
    return struct.pack("<BHH", 0, len(data), len(data) ^ 0xFFFF) + data if data else b""
