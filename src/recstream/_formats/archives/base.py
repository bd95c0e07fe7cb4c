"""What tars and zips share."""

from __future__ import annotations

import re
from collections.abc import Callable

ARCHIVE_NAME = re.compile(rb"(?i)\.(?:zip|tar(?:\.(?:gz|bz2|xz|zst))?|t[gx]z|tbz2?|7z|rar)\Z")
PLAIN_TAR_NAME = re.compile(rb"(?i)\.tar\Z")
AGAIN = "; download or copy it again"

FILE, FOLDER, HARD_LINK, SYMBOLIC_LINK, OTHER = range(5)

# A member's name as the archive has it, so it may lead anywhere; which of those it is; the offset
# of its data in a tar, or of its header in a zip; its size; the target of a link; and in a zip its
# method, its stored size and its CRC-32. There may be millions, so it is a plain tuple.
Entry = tuple[bytes, int, int, int, bytes, tuple[int, ...]]
ReadAt = Callable[[int, int], bytes]  # from an offset, up to so many


class Damaged(Exception):
    """The message says how, and leaves it to the caller to name the archive."""


def is_damage(error: Exception) -> bool:
    """Whether it is what a decompressor or this package raises for bad data."""
    if isinstance(error, OSError):
        return error.errno is None
    is_of_a_codec = type(error).__name__ in ("IsalError", "LZMAError")
    return is_of_a_codec or isinstance(error, (Damaged, EOFError))
