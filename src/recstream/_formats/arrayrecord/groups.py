"""Reads an intact chunk's records a few at a time, whatever their number and compression.

A chunk's data is a codec byte, the length of the sizes, the sizes, and the records. With a codec,
the sizes and the records are each stored as an uncompressed length and then a compressed stream.
"""

from __future__ import annotations

import functools
from typing import Any

from recstream._formats.arrayrecord.chunks import PIECE, Chunk
from recstream._formats.arrayrecord.layout import RECORDS, TRANSPOSED
from recstream._formats.arrayrecord.scanning import framed, varints
from recstream._formats.reading import LARGEST_INFLATED_RECORD
from recstream._problem import Unsupported

_CODECS = {0: None, ord("z"): "zstd", ord("b"): "brotli", ord("s"): "snappy"}
_LONGEST_VARINT = 10
_MOST_SNAPPY_GROWTH = 22  # at best, snappy encodes a 64-byte copy in 3 bytes
_ZSTD_MAGIC, _LARGE_BROTLI = b"\x28\xb5\x2f\xfd", b"\x11"
_STREAM_HEAD = 6  # bytes, up to and including zstd's window descriptor
_ZSTD_WINDOW = 2**27
_ITS_OWN = "read it with array_record, or write it again with other options"


class Undecodable(Exception):
    """A chunk has valid hashes, but cannot be decoded. The reason may be `Unsupported`."""

    def __init__(self, reason: str = "the chunk's records do not have the sizes that it states"):
        self.reason = reason


class Group:
    """A chunk's records. In a compressed chunk, `largest` limits the size of each record."""

    def __init__(self, chunk: Chunk, largest: int = LARGEST_INFLATED_RECORD) -> None:
        head = chunk.head
        if head.type != RECORDS:
            what = "transposed" if head.type == TRANSPOSED else f"of the unknown type {head.type}"
            raise Undecodable(
                Unsupported(f"its chunks are {what}, which is not supported; {_ITS_OWN}")
            )
        length, start = _varint_in(chunk, 1, head.length)
        if (codec := chunk.read(0, 1)[0]) not in _CODECS:
            raise Undecodable(Unsupported(f"its codec, {codec}, is not supported; {_ITS_OWN}"))
        if start + length > head.length:
            raise Undecodable
        self.left = head.records
        self._largest = largest if codec else head.length
        self._sizes = _Section(chunk, start, start + length, _CODECS[codec])
        self._values = _Section(chunk, start + length, head.length, _CODECS[codec])
        has_its_sizes = self.left <= self._sizes.left <= _LONGEST_VARINT * self.left
        if self._values.left != head.plain or not has_its_sizes:
            raise Undecodable
        self._read, self._used = b"", 0  # a buffer of the encoded sizes, and the position in it

    def take(self, most: int, keep: bool = True) -> tuple[bytes, int]:
        """Returns the next records as frames, and their count. Without `keep`, only checks them."""
        most = min(most, self.left)
        if len(self._read) - self._used < _LONGEST_VARINT * most and self._sizes.left:
            more = self._sizes.read(min(self._sizes.left, max(_LONGEST_VARINT * most, 4096)))
            self._read, self._used = self._read[self._used :] + more, 0
        sizes, self._used = varints(self._read, self._used, most, PIECE)
        total = int(sizes.sum())
        if not len(sizes) or total > self._values.left:
            raise Undecodable
        if (size := int(sizes[0])) > self._largest:
            limit = f"the limit in a compressed chunk is {self._largest:,}"
            raise Undecodable(f"a record claims {size:,} bytes, and {limit}")
        records = self._values.read(total, keep)
        self.left -= len(sizes)
        if not self.left and (
            self._used < len(self._read) or self._sizes.left or self._values.left
        ):
            raise Undecodable
        return framed(records, sizes) if keep else b"", len(sizes)


def inflated(frame: bytes, size: int) -> bytes | None:
    """Decompresses a zstd frame, allocating `size` bytes. Returns None unless it has that size."""
    try:
        record: bytes = _codec("zstd").decompress(frame, size, True)
    except OSError:
        return None
    return record


@functools.cache
def _codec(name: str) -> Any:
    import pyarrow as pa

    return pa.Codec(name)


def _varint_in(chunk: Chunk, start: int, stop: int) -> tuple[int, int]:
    """Returns the varint at `start`, and the offset after it."""
    data = chunk.read(start, min(_LONGEST_VARINT, stop - start)) if start < stop else b""
    numbers, used = varints(data, 0, 1, 0)
    if not used:
        raise Undecodable
    return int(numbers[0]), start + used


class _Span:
    """Some of a chunk's data, as a file that pyarrow can read."""

    closed = False

    def __init__(self, chunk: Chunk, start: int, stop: int) -> None:
        self._chunk, self._start, self._stop = chunk, start, stop
        self.has_failed = False  # whether the disk or the object store raised an error

    def read(self, size: int) -> bytes:
        size = min(size, self._stop - self._start)
        self.has_failed = True
        data = self._chunk.read(self._start, size)
        self._start, self.has_failed = self._start + size, False
        return data

    def close(self) -> None:
        pass


class _Section:
    """The sizes or the records, decompressed. Memory grows only with the bytes really produced."""

    def __init__(self, chunk: Chunk, start: int, stop: int, codec: str | None) -> None:
        self.left, self._codec = stop - start, codec
        if codec:
            self.left, start = _varint_in(chunk, start, stop)
        if codec == "snappy":  # snappy has no streaming, and repeats the length
            is_possible = self.left <= _MOST_SNAPPY_GROWTH * (stop - start)
            if not is_possible or _varint_in(chunk, start, stop)[0] != self.left:
                raise Undecodable
        self._chunk, self._start, self._stored = chunk, start, stop - start
        self._span = _Span(chunk, start, stop)
        self._stream: Any = None if codec else self._span

    def read(self, size: int, keep: bool = True) -> bytes:
        pieces = []
        for done in range(0, size, PIECE):
            piece = self._next(wanted := min(PIECE, size - done))
            if len(piece) != wanted:
                raise Undecodable
            pieces += [piece] * keep
            self.left -= wanted
        if size and not self.left and self._next(1):
            raise Undecodable
        return b"".join(pieces)

    def _next(self, size: int) -> bytes:
        if self._codec is None:
            return self._span.read(size)
        import pyarrow as pa

        # A stream allocates the window size in its header, however little data it has.
        is_small_zstd = self._codec == "zstd" and max(self.left, self._stored) <= PIECE
        try:
            if self._stream is None and (self._codec == "snappy" or is_small_zstd):
                whole = _codec(self._codec).decompress(self._span.read(self._stored), self.left)
                self._stream = pa.BufferReader(whole)
            elif self._stream is None:
                self._stream = pa.CompressedInputStream(pa.PythonFile(self._span, "r"), self._codec)
            data: bytes = self._stream.read(size)
        except (OSError, pa.ArrowInvalid):
            if self._span.has_failed:
                raise
            raise Undecodable(self._refusal()) from None
        return data

    def _refusal(self) -> str:
        """Explains a failure. pyarrow rejects windows above the codec libraries' defaults."""
        start = self._chunk.read(self._start, min(_STREAM_HEAD, self._stored))
        is_large = self._codec == "brotli" and start.startswith(_LARGE_BROTLI)
        if self._codec == "zstd" and start.startswith(_ZSTD_MAGIC) and len(start) == _STREAM_HEAD:
            is_one_segment = start[4] & 0x20
            is_large = (self.left if is_one_segment else 1024 << (start[5] >> 3)) > _ZSTD_WINDOW
        if is_large:
            return Unsupported(f"its large {self._codec} window is not supported; {_ITS_OWN}")
        return f"the chunk's data is not valid {self._codec}"
