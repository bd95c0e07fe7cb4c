"""One gzip member or zlib stream, compressed in the pool.

It must be one: TensorFlow can drop a file's later members with no error. So the input is cut
into pieces, each is deflated by itself and ended with a sync flush, and they are joined.
"""

from __future__ import annotations

import struct
from collections import deque
from functools import partial

from isal import isal_zlib

from recstream._pipeline.pool import Pool, Task
from recstream._storage.sink import Staged, Stream

# Fixed, so that the output depends on the data alone.
PIECE_SIZE = 512 * 1024
_LEVEL = 1
# A piece, its output twice over while that is being built, and the compressor's tables.
PIECE_COST = 4 * PIECE_SIZE

# No time stamp and no name; "fastest" compression; in gzip, an unknown operating system.
_HEADERS = {"gzip": bytes.fromhex("1f8b08000000000004ff"), "zlib": bytes.fromhex("7801")}
_STORED_BYTE = bytes.fromhex("000100feff")  # the start of an uncompressed block of one byte
_LAST_BLOCK = bytes.fromhex("0300")


class Deflater:
    """A `Stream` that compresses into another, with at most `window` pieces in memory."""

    def __init__(self, out: Stream, container: str, pool: Pool, window: int) -> None:
        self._out = out
        self._gzip = container == "gzip"
        self._pool = pool
        self._window = window
        self._pending: deque[Task[list[bytes]]] = deque()
        self._piece = bytearray()
        self._size = 0
        self._update = isal_zlib.crc32 if self._gzip else isal_zlib.adler32
        self._checksum = self._update(b"")
        out.write(_HEADERS[container])

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        while view:
            room = PIECE_SIZE - len(self._piece)
            self._piece += view[:room]
            view = view[room:]
            if len(self._piece) == PIECE_SIZE:
                self._submit()

    def finish(self) -> Staged:
        if self._piece:
            self._submit()
        while self._pending:
            self._write_oldest()
        if self._gzip:
            trailer = struct.pack("<II", self._checksum, self._size % 2**32)
        else:
            trailer = struct.pack(">I", self._checksum)
        self._out.write(_LAST_BLOCK + trailer)
        return self._out.finish()

    def _submit(self) -> None:
        piece, self._piece = self._piece, bytearray()
        self._pending.append(Task(self._pool, partial(_deflate, piece)))
        self._checksum = self._update(piece, self._checksum)
        self._size += len(piece)
        while self._pending and (len(self._pending) >= self._window or self._pending[0].done):
            self._write_oldest()

    def _write_oldest(self) -> None:
        for part in self._pending.popleft().result():
            self._out.write(part)


def _deflate(piece: bytearray) -> list[bytes]:
    # With no history, ISA-L on x86 hashes the address of its own state, which now and then
    # changes its output. So the first byte is stored by hand, and serves as the history.
    first = bytes(piece[:1])
    compressor = isal_zlib.compressobj(_LEVEL, wbits=-isal_zlib.MAX_WBITS, zdict=first)
    rest = compressor.compress(memoryview(piece)[1:])
    return [_STORED_BYTE + first, rest, compressor.flush(isal_zlib.Z_SYNC_FLUSH)]
