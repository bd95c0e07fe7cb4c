"""The journal: a line for each step that is on stable storage.

A line is the CRC-32C of a JSON object in eight hex digits, a space, and that object. Each is
synced before the next is written, so only the last can be torn.
"""

from __future__ import annotations

import json
from typing import Any

from recstream._core.crc import crc32c


def encode(entries: list[dict[str, Any]]) -> bytes:
    return b"".join(_line(json.dumps(entry, separators=(",", ":")).encode()) for entry in entries)


def decode(data: bytes) -> list[dict[str, Any]]:
    """The entries up to the first line that is not whole."""
    entries = []
    for line in data.splitlines(keepends=True):
        text = line[9:-1]
        if line != _line(text):
            break
        entries.append(json.loads(text))
    return entries


def has_a_whole_line(data: bytes) -> bool:
    return any(line == _line(line[9:-1]) for line in data.splitlines(keepends=True))


def _line(text: bytes) -> bytes:
    return b"%08x %s\n" % (crc32c(text), text)
