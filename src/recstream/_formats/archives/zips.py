"""Lists a zip and unpacks its members. `zipfile` would keep 600 bytes for each member."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import IO, Any

from recstream._formats.archives.base import AGAIN, FILE, FOLDER, OTHER, Damaged, Entry, ReadAt

STORED, DEFLATED = 0, 8
HEADER_SIZE = 30  # of a member's own header, before its name

_END = struct.Struct("<4s8xIIH")  # the directory's size and offset, and the comment's length
_END_64, _LOCATOR_SIZE = struct.Struct("<4s36xQQ"), 20
# Flags, method, CRC-32, stored size, size, the lengths of name, extras and comment, mode, offset.
_LISTED = struct.Struct("<4s4xHH4xIIIHHH6xHI")
_LENGTHS = struct.Struct("<26xHH")
_TOO_LARGE = 0xFFFFFFFF  # stands in for a number that is stored in the extra fields
_ENCRYPTED, _IN_UTF8 = 0x1, 0x800
_LINK_MODE = 0o12  # the top bits of a Unix mode
_LONGEST_COMMENT = 0xFFFF
_PIECE = 1 << 20
_BROKEN = "it is cut short or damaged" + AGAIN
_BROKEN_MEMBER = "it is damaged in the zip" + AGAIN


def is_zip(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def entries(file: IO[bytes], on_a_guess: Callable[[bytes], None]) -> Iterator[Entry]:
    """Yields the entries. The caller may read elsewhere in the file between entries.

    `on_a_guess` is called with each name that was not UTF-8.
    """
    try:
        offset, stop = _directory(file)
        data, at = b"", 0
        while offset < stop or at < len(data):
            if len(data) - at < _PIECE // 4 and offset < stop:  # a quarter piece holds any entry
                file.seek(offset)
                data, at = data[at:] + file.read(min(_PIECE, stop - offset)), 0
                offset += _PIECE
            sign, flags, method, crc, stored, size, named, extra, comment, mode, start = (
                _LISTED.unpack_from(data, at)
            )
            if sign != b"PK\x01\x02":
                raise Damaged(_BROKEN)
            name = data[(at := at + _LISTED.size) : at + named]
            if _TOO_LARGE in (size, stored, start):
                size, stored, start = _large(data[at + named :][:extra], [size, stored, start])
            at += named + extra + comment
            # macOS writes UTF-8 without saying so, and PowerShell writes backslashes.
            if flags & _IN_UTF8 or name.decode(errors="ignore").encode() == name:
                name = name.replace(b"\\", b"/")
            else:
                on_a_guess(name := name.decode("cp437").encode())
            sort = FOLDER if name.endswith(b"/") else OTHER if mode >> 12 == _LINK_MODE else FILE
            if sort == FILE and (flags & _ENCRYPTED or method not in (STORED, DEFLATED)):
                how = (
                    "encrypted"
                    if flags & _ENCRYPTED
                    else "compressed with a method other than deflate"
                )
                raise Damaged(f"{os.fsdecode(name)} is {how}; unpack the zip, or pack it again")
            if start + stored > stop or size >> 62:
                raise Damaged(_BROKEN)
            yield name, sort, start, size, b"", (method, stored, crc)
    except struct.error:
        raise Damaged(_BROKEN) from None


def _directory(file: IO[bytes]) -> tuple[int, int]:
    """Returns the start and end of the central directory, from the zip's end record."""
    most = _END_64.size + _LOCATOR_SIZE + _END.size + _LONGEST_COMMENT
    first = file.seek(max(0, file.seek(0, os.SEEK_END) - most))
    tail = file.read()
    if (at := tail.rfind(b"PK\x05\x06", 0, len(tail) - _END.size + 4)) < 0:
        raise Damaged(_BROKEN)
    _, size, offset, _ = _END.unpack_from(tail, at)
    before = at - _LOCATOR_SIZE - _END_64.size
    if before >= 0 and tail.startswith(b"PK\x06\x06", before):
        at, (_, size, offset) = before, _END_64.unpack_from(tail, before)
    if offset + size != first + at:
        raise Damaged(_BROKEN)
    return offset, offset + size


def _large(extras: bytes, numbers: list[int]) -> list[int]:
    """Replaces the numbers that did not fit in 32 bits with those in the Zip64 extra field."""
    kind, length, at = 0, 0, 0
    while kind != 1:
        kind, length = struct.unpack_from("<HH", extras, at := at + length)
        at += 4
    own = iter(struct.unpack_from(f"<{numbers.count(_TOO_LARGE)}Q", extras, at))
    return [next(own) if number == _TOO_LARGE else number for number in numbers]


def header_size(start: bytes) -> int:
    """Returns the size of the member's local header that begins with `start`."""
    named, extra = _LENGTHS.unpack_from(start.ljust(HEADER_SIZE))
    return int(HEADER_SIZE + named + extra)


def unpacked(data: bytes, method: int, size: int, crc: int) -> bytes:
    """Unpacks and checks a member's stored bytes. Allocates at most `size` + 1 bytes."""
    isal_zlib = _isal()
    if method == DEFLATED:
        try:
            data = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS).decompress(data, size + 1)
        except isal_zlib.error:
            raise Damaged(_BROKEN_MEMBER) from None
    if len(data) != size or isal_zlib.crc32(data) != crc:
        raise Damaged(_BROKEN_MEMBER)
    return data


class Unzipping:
    """Unpacks a large member in pieces. `stored` is the range of its bytes in the zip."""

    def __init__(self, read: ReadAt, stored: range, method: int, size: int, crc: int) -> None:
        self._start = partial(_pieces, read, stored, method, size, crc)
        self._pieces, self._piece, self._offset = self._start(), b"", 0

    def read(self, offset: int, size: int) -> bytes:
        """Returns at least one byte. Reading backwards restarts from the member's beginning."""
        if offset < self._offset:
            self._pieces, self._piece, self._offset = self._start(), b"", 0
        while offset >= (end := self._offset + len(self._piece)):
            self._piece, self._offset = next(self._pieces), end
        return self._piece[offset - self._offset : offset - self._offset + size]


def _pieces(read: ReadAt, stored: range, method: int, size: int, crc: int) -> Iterator[bytes]:
    """Yields the unpacked pieces. The last one is yielded only if the checksum matches."""
    isal_zlib = _isal()
    inflater, found = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS), 0
    while True:
        if not (piece := inflater.unconsumed_tail):
            piece, stored = read(stored.start, len(stored[:_PIECE])), stored[_PIECE:]
        has_ended = not piece
        piece = inflater.decompress(piece, _PIECE) if method == DEFLATED else piece
        size, found = size - len(piece), isal_zlib.crc32(piece, found)
        if size < 0 or (size == 0 and found != crc) or (has_ended and not piece):
            raise Damaged(_BROKEN_MEMBER)
        yield piece


@cache
def _isal() -> Any:
    """Cached, since an import statement would add a tenth to the time for a small member."""
    from isal import isal_zlib

    return isal_zlib
