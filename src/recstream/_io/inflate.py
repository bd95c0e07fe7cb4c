"""The content of a gzip or zlib file, which is decompressed on demand."""

from __future__ import annotations

import enum
import io
import zlib
from collections.abc import Generator, Iterator

from recstream._io.source import OpenFile

GZIP_MAGIC = b"\x1f\x8b\x08"

_PIECE = 256 * 1024  # the maximum that is read or inflated in one step
_FIRST_READ = 4096
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}


class Ending(enum.Enum):
    """How a compressed stream ends."""

    WHOLE = enum.auto()  # its checksum is correct, even if stray bytes follow
    CUT = enum.auto()
    DAMAGED = enum.auto()


class Inflated:
    """A `Content` that reads forward only: no read may start before the previous read's start.

    Damage to the stream does not raise an error. The content ends at the damage, `ending` says how
    it ended, and `fault` has a description. With `stop`, the file is treated as truncated at that
    offset.
    """

    def __init__(self, file: OpenFile, compression: str, stop: int | None = None) -> None:
        self.ending = Ending.WHOLE  # describes only the part that has been read
        self.fault: str | None = None
        self.members = 0  # the number of members started so far
        self._file = file
        self._stop = file.size if stop is None else stop
        self._compression = compression
        self._pieces = self._inflate()
        self._held = b""  # the last read's result
        self._held_at = 0
        self._ahead = memoryview(b"")  # the inflated bytes that follow `_held`

    def read_at(self, offset: int, size: int) -> bytes:
        start = offset - self._held_at
        assert start >= 0, "a compressed stream cannot go back"
        if start + size <= len(self._held):
            return self._held[start : start + size]
        gathered = io.BytesIO()
        gathered.write(memoryview(self._held)[start:])
        position = self._held_at + len(self._held)
        while position < offset + size:
            self._ahead = self._ahead or memoryview(next(self._pieces, b""))
            if not self._ahead:
                break
            piece = self._ahead[: offset + size - position]
            gathered.write(piece[max(offset - position, 0) :])
            self._ahead = self._ahead[len(piece) :]
            position += len(piece)
        self._held = gathered.getvalue()
        self._held_at = position - len(self._held)
        return self._held

    def measure(self) -> int:
        self._held_at += len(self._held) + len(self._ahead) + sum(map(len, self._pieces))
        self._held, self._ahead = b"", memoryview(b"")
        return self._held_at

    def _read(self, offset: int, size: int) -> bytes:
        return self._file.read_at(offset, min(size, self._stop - offset))

    def _inflate(self) -> Iterator[bytes]:
        """Yields the decompressed bytes of all members, in non-empty pieces."""
        start = 0
        while True:
            self.members += 1
            end = yield from self._member(start)
            if end is None or end == self._stop:
                return
            if self._compression != "gzip" or self._read(end, 3) != GZIP_MAGIC:
                extra = self._stop - end
                self.fault = f"the {self._compression} stream has stray bytes after it ({extra:,})"
                return
            start = end

    def _member(self, start: int) -> Generator[bytes, None, int | None]:
        """Yields one member's bytes.

        Returns its end offset in the file, or None if it is damaged.
        """
        from isal import igzip_lib

        data = self._read(start, _FIRST_READ)
        # Only zlib can read to the very end of a truncated stream, so trying ISA-L first is wasted.
        if self._stop < self._file.size or not self._holds_whole_header(data):
            return (yield from self._by_zlib(start, 0))
        flag = igzip_lib.DECOMP_GZIP if self._compression == "gzip" else igzip_lib.DECOMP_ZLIB
        inflater = igzip_lib.IgzipDecompressor(flag=flag)
        position, given = start + len(data), 0
        while not inflater.eof:
            if not data and inflater.needs_input:
                # Reads start small, so that a file of tiny members is not read over and over.
                data = self._read(position, min(_FIRST_READ + position - start, _PIECE))
                position += len(data)
            try:
                piece = inflater.decompress(data, _PIECE)
            except igzip_lib.IsalError:  # type: ignore[misc]  # its stub is wrong
                break
            if piece:
                given += len(piece)
                yield piece
            elif not data and position == self._stop:
                break
            data = b""
        if inflater.eof:
            return position - len(inflater.unused_data)
        return (yield from self._by_zlib(start, given))

    def _holds_whole_header(self, data: bytes) -> bool:
        """Whether `data` has the entire header. ISA-L may misread a header that spans two reads."""
        inflater = zlib.decompressobj(_WINDOW_BITS[self._compression])
        try:
            first = inflater.decompress(data, 1)
        except zlib.error:
            return False
        return bool(first) or inflater.eof

    def _by_zlib(self, start: int, given: int) -> Generator[bytes, None, int | None]:
        """Like `_member`, but uses zlib and skips the first `given` bytes of output.

        ISA-L drops the output of a step that fails. zlib can retry with a smaller step, and its
        errors are more detailed.
        """
        inflater = zlib.decompressobj(_WINDOW_BITS[self._compression])
        position, step = start, _PIECE
        while not inflater.eof:
            data = self._read(position, step)
            before = inflater.copy()
            try:
                piece = inflater.decompress(data, _PIECE)
            except zlib.error as error:
                if len(data) <= 1:
                    self.ending, self.fault = Ending.DAMAGED, self._explain(error, position)
                    return None
                inflater, step = before, len(data) // 2
                continue
            if not data and not piece:
                self.ending, self.fault = Ending.CUT, f"the {self._compression} stream is cut short"
                return None
            left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            position += len(data) - len(left)
            if len(piece) > given:
                yield piece[given:]
            given = max(given - len(piece), 0)
        return position

    def _explain(self, error: zlib.error, position: int) -> str:
        detail = str(error).rpartition(": ")[2]
        if detail in ("incorrect data check", "incorrect length check"):
            return f"the {self._compression} trailer does not match the data before it"
        return f"the {self._compression} stream is damaged by byte {position:,} ({detail})"
