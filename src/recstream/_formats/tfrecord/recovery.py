"""Finds where a damaged frame ends.

Searching for the next header is not enough, because a payload may itself contain frames.
"""

from __future__ import annotations

from recstream._core.crc import crc32c
from recstream._core.scan import HEAD_SIZE, OVERHEAD, find_head, stated_length
from recstream._io.source import Content, OpenFile

_PIECE = 1024 * 1024
_SEARCH_PIECE = 16 * 1024
_MASK_DELTA = 0xA282EAD8
_POLYNOMIAL = 0x82F63B78
_WORD = 0xFFFFFFFF


class Recovery:
    """The recovery state for one pass over an uncompressed file."""

    def __init__(self, file: OpenFile) -> None:
        self._file = file
        # How many more bytes may be read for wrong guesses. This keeps the pass linear on any
        # input.
        self._budget = 4 * file.size

    def end_of_damaged_header(self, start: int) -> int | None:
        """Returns the frame's end, if either its length or the length's checksum is intact."""
        head = self._file.read_at(start, HEAD_SIZE)
        stated, checksum = int.from_bytes(head[:8], "little"), int.from_bytes(head[8:], "little")
        for length in (stated, _length_with(checksum)):
            end = start + OVERHEAD + length
            if self._is_edge(end) and self._confirms(start, length):
                return end
        return None

    def end_of_damaged_payload(self, start: int, end: int) -> int:
        """Returns the header's stated `end`, unless the frame is truncated and others follow.

        In that case, returns the start of the following frames. They can be told from frames nested
        in the payload because they continue past `end`.
        """
        if self._is_edge(end):
            return end
        position = start + HEAD_SIZE
        while (first := self._find_head(position, end)) is not None:
            position = first
            while (length := self._length_at(position)) is not None:
                if position + OVERHEAD + length >= end:
                    if self._confirms(position, length):
                        return first
                    break
                position += OVERHEAD + length
            position += 1
        return end

    def _find_head(self, start: int, stop: int) -> int | None:
        for offset in range(start, stop, _SEARCH_PIECE):
            data = self._file.read_at(offset, min(_SEARCH_PIECE, stop - offset) + HEAD_SIZE - 1)
            if (found := find_head(data, 0, self._file.size)) is not None:
                return offset + found
        return None

    def _length_at(self, offset: int) -> int | None:
        return stated_length(self._file.read_at(offset, HEAD_SIZE))

    def _is_edge(self, offset: int) -> bool:
        return offset == self._file.size or self._length_at(offset) is not None

    def _confirms(self, start: int, length: int) -> bool:
        if length > self._budget or start + OVERHEAD + length > self._file.size:
            return False
        if payload_is_sound(self._file, start, length):
            return True
        self._budget -= length
        return False


def payload_is_sound(content: Content, start: int, length: int) -> bool | None:
    """Checks the payload of the frame at `start`, in pieces. Returns None if it is truncated."""
    crc, end = 0, start + HEAD_SIZE + length
    for offset in range(start + HEAD_SIZE, end, _PIECE):
        piece = content.read_at(offset, min(_PIECE, end - offset))
        if not piece:
            return None
        crc = crc32c(piece, crc)
    stored = content.read_at(end, 4)
    return crc == _unmasked(int.from_bytes(stored, "little")) if len(stored) == 4 else None


def _unmasked(checksum: int) -> int:
    rotated = (checksum - _MASK_DELTA) & _WORD
    return (rotated << 15 | rotated >> 17) & _WORD


def _length_with(checksum: int) -> int:
    """Returns the only length under 4 GiB with this checksum, by running the CRC backwards."""
    register = _unmasked(checksum) ^ _WORD
    for _ in range(64):
        register = (register ^ _POLYNOMIAL) << 1 | 1 if register >> 31 else register << 1
    return register ^ _WORD
