"""What the readers of streamed formats share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from recstream._formats.reading import Damage, Problem
from recstream._storage.inflate import Inflated
from recstream._storage.source import Changed, Content, OpenFile, Source

# The most that a record may claim where no file size can vouch for it.
LARGEST_INFLATED_RECORD = 2**31
MOST_PROBLEMS = 100
CURE = "restore the file, or keep what is sound with `recstream salvage`"


@contextmanager
def opened(source: Source) -> Iterator[OpenFile]:
    """The open file. If it is not as it first was, now or at any read, that is `Damage`."""
    try:
        with source.open() as file:
            yield file
    except Changed as change:
        reason = "the file has changed since it was opened; open the dataset again"
        raise Damage(Problem(reason, change.args[0])) from None


def content_of(file: OpenFile, compression: str | None) -> Content:
    return file if compression is None else Inflated(file, compression)
