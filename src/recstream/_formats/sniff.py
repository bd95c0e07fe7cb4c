"""Tells a file's format and compression from its content."""

from __future__ import annotations

import zlib

from recstream._core.scan import HEAD_SIZE, OVERHEAD, stated_length
from recstream._formats.hdf5.structures import SIGNATURE
from recstream._formats.hdf5.superblock import next_start
from recstream._formats.idx.header import parse_magic
from recstream._io.inflate import GZIP_MAGIC, Inflated
from recstream._io.source import Content, OpenFile, Source

_LARGEST_INFLATED_USER_BLOCK = 2**20
_SAMPLE = 4096


def recognise(path: str) -> tuple[str, str | None] | None:
    """The format's name and the compression, or None. No content at all is a TFRecord."""
    with Source(path).open() as file:
        return _recognise(file)


def compression_of(path: str) -> str | None:
    """The best guess at the compression of a file whose start may be damaged."""
    with Source(path).open() as file:
        return compression_in(file)


def compression_in(file: OpenFile) -> str | None:
    """As `compression_of`, for a file that is open."""
    if found := _recognise(file):
        return found[1]
    head = file.read_at(0, _SAMPLE)
    second_frame = OVERHEAD + int.from_bytes(head[:8], "little")
    if second_frame == file.size or _is_frame(file.read_at(second_frame, HEAD_SIZE)):
        return None
    # As gzip with one of its first three bytes damaged.
    if sum(a == b for a, b in zip(head, GZIP_MAGIC, strict=False)) >= 2:
        return "gzip"
    if _container(head) == "zlib":
        return "zlib"
    try:  # as zlib with a damaged header
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(head[2:], HEAD_SIZE)
    except zlib.error:
        return None
    return "zlib" if _is_frame(inflated) else None


def _recognise(file: OpenFile) -> tuple[str, str | None] | None:
    head = file.read_at(0, HEAD_SIZE)
    # A length can look like any magic number, but no magic number is followed by its checksum.
    if not _is_frame(head) and (compression := _container(head)):
        content = Inflated(file, compression)
        if name := _format(content, _LARGEST_INFLATED_USER_BLOCK):
            return name, compression
    name = _format(file, file.size)
    return (name, None) if name else None


def _format(content: Content, largest_user_block: int) -> str | None:
    head = content.read_at(0, HEAD_SIZE)
    if not head:
        return None if content.fault else "tfrecord"
    if _is_frame(head):
        return "tfrecord"
    if parse_magic(head):
        return "idx"
    offset = 0
    while offset <= largest_user_block:
        if content.read_at(offset, len(SIGNATURE)) == SIGNATURE:
            return "hdf5"
        offset = next_start(offset)
    return None


def _is_frame(head: bytes) -> bool:
    return stated_length(head) is not None


def _container(head: bytes) -> str | None:
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    # Deflate, a window of at most 32 KiB, no preset dictionary, and the header's own check.
    if len(head) >= 2 and head[0] & 0x8F == 8 and not head[1] & 0x20:
        return "zlib" if int.from_bytes(head[:2], "big") % 31 == 0 else None
    return None
