"""Definitions shared by the tar and zip readers."""

from __future__ import annotations

import re
from collections.abc import Callable

ARCHIVE_NAME = re.compile(rb"(?i)\.(?:zip|tar(?:\.(?:gz|bz2|xz|zst))?|t[gx]z|tbz2?|7z|rar)\Z")
PLAIN_TAR_NAME = re.compile(rb"(?i)\.tar\Z")
AGAIN = "; download or copy it again"

FILE, FOLDER, HARD_LINK, SYMBOLIC_LINK, OTHER = range(5)

# One member of an archive. There may be millions, so this is a plain tuple of: the name as stored,
# which may point anywhere; the kind (one of the constants above); the offset of the data in a tar,
# or of the header in a zip; the size; the target of a link; and, for a zip, the method, stored size
# and CRC-32.
Entry = tuple[bytes, int, int, int, bytes, tuple[int, ...]]
ReadAt = Callable[[int, int], bytes]  # takes an offset and a maximum size


class Damaged(Exception):
    """The message describes the damage. The caller adds the name of the archive."""


def is_damage(error: Exception) -> bool:
    """Whether `error` is one that a decompressor or this package raises for bad data."""
    if isinstance(error, OSError):
        return error.errno is None
    is_of_a_codec = type(error).__name__ in ("IsalError", "LZMAError")
    return is_of_a_codec or isinstance(error, (Damaged, EOFError))
