"""What the readers of streamed formats share."""

from __future__ import annotations

from recstream._io.inflate import Inflated
from recstream._io.source import Content, OpenFile

# The most that a record may claim where no file size can vouch for it.
LARGEST_INFLATED_RECORD = 2**31
MOST_PROBLEMS = 100
CURE = "restore the file, or keep what is sound with `recstream salvage`"


def content_of(file: OpenFile, compression: str | None) -> Content:
    return file if compression is None else Inflated(file, compression)
