"""The journal, which has one line for each step that has reached stable storage.

A line is the CRC-32C of a JSON object as eight hex digits, a space, and the object. Each line is
synced before the next is written, so only the last line can be torn.
"""

from __future__ import annotations

import io
import json
from typing import Any

from recstream._core.crc import crc32c
from recstream._io.json_text import pieces

_COMPACT = json.JSONEncoder(separators=(",", ":"))
_HEAD = b"%08x "


def encode(entries: list[dict[str, Any]]) -> bytes:
    text = io.BytesIO()
    for entry in entries:
        start, crc = text.tell(), 0
        text.write(_HEAD % 0)
        for piece in pieces(entry, _COMPACT):
            text.write(piece)
            crc = crc32c(piece, crc)
        text.write(b"\n")
        text.seek(start)
        text.write(_HEAD % crc)
        text.seek(0, io.SEEK_END)
    return text.getvalue()


def decode(data: bytes) -> list[dict[str, Any]]:
    """Returns the entries before the first incomplete or corrupt line."""
    entries = []
    for line in data.splitlines(keepends=True):
        if not _is_whole(line):
            break
        entries.append(json.loads(line[9:]))
    return entries


def has_a_whole_line(data: bytes) -> bool:
    return any(map(_is_whole, data.splitlines(keepends=True)))


def _is_whole(line: bytes) -> bool:
    return line.endswith(b"\n") and line.startswith(_HEAD % crc32c(memoryview(line)[9:-1]))
