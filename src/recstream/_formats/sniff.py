"""Detects a file's format and compression from its contents."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import partial

from recstream._formats import DEFAULT, FORMATS
from recstream._formats.base import HEAD_SIZE, Format
from recstream._io.inflate import GZIP_MAGIC, Inflated
from recstream._io.source import Content, OpenFile, PinnedFile

_LATEST_INFLATED_MAGIC = 2**20
_SAMPLE = 4096


def recognise(path: str) -> tuple[Format, str | None] | None:
    """Returns the format and the compression, or None if the file is not recognised."""
    with PinnedFile(path).open() as file:
        return _recognise(file)


def best_guess(file: OpenFile) -> tuple[Format | None, str | None]:
    """Like `recognise`, but still guesses the compression of a file whose start is damaged."""
    return _recognise(file) or (None, _likeliest_compression(file))


def _likeliest_compression(file: OpenFile) -> str | None:
    if any(format.has_damaged_start(file) for format in FORMATS.values()):
        return None
    head = file.read_at(0, _SAMPLE)
    # Treat it as gzip if only one of the first three bytes is wrong.
    if sum(a == b for a, b in zip(head, GZIP_MAGIC, strict=False)) >= 2:
        return "gzip"
    if wrapping(head) == "zlib":
        return "zlib"
    try:  # it may be zlib with a damaged header
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(head[2:], HEAD_SIZE)
    except zlib.error:
        return None
    return "zlib" if _is_proven(inflated) else None


def _recognise(file: OpenFile) -> tuple[Format, str | None] | None:
    head = file.read_at(0, HEAD_SIZE)
    if not _is_proven(head) and (compression := wrapping(head)):
        inflated = partial(Inflated, file, compression)
        if format := _format(inflated, _LATEST_INFLATED_MAGIC):
            return format, compression
    format = _format(lambda: file, file.size)
    return (format, None) if format else None


def _format(from_start: Callable[[], Content], limit: int) -> Format | None:
    """Reopens the content for each format, since a compressed stream cannot seek backwards."""
    if not (head := (content := from_start()).read_at(0, HEAD_SIZE)):
        return None if content.fault else DEFAULT
    formats = FORMATS.values()
    late = (format for format in formats if format.has_late_magic(from_start(), limit))
    return next((format for format in formats if format.has_magic(head)), None) or next(late, None)


def _is_proven(head: bytes) -> bool:
    """Whether a checksum proves the format. A record's length can mimic any magic number."""
    return any(format.checks_records and format.has_magic(head) for format in FORMATS.values())


def wrapping(head: bytes) -> str | None:
    """Returns the compression that a file's first bytes indicate."""
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    # A zlib header: deflate, a window of at most 32 KiB, no preset dictionary, and valid check
    # bits.
    if len(head) >= 2 and head[0] & 0x8F == 8 and not head[1] & 0x20:
        return "zlib" if int.from_bytes(head[:2], "big") % 31 == 0 else None
    return None
