"""How converters refuse a source."""

from __future__ import annotations

import os
from collections.abc import Collection
from itertools import islice

from recstream.errors import RecstreamError, _printable

EXAMPLES = 3


class SourceError(RecstreamError, ValueError):
    """A source, or a file that describes it, is not laid out as the converter needs."""

    def __init__(self, message: str) -> None:
        super().__init__(_printable(message))


def some(names: Collection[str | bytes]) -> str:
    """The first few of `names`, for a message."""
    shown = ", ".join(map(os.fsdecode, islice(names, EXAMPLES)))
    return shown + ", ..." if len(names) > EXAMPLES else shown


def counted(count: int, noun: str) -> str:
    """As in "1 image" and "1,200 images"."""
    plural = noun + ("es" if noun.endswith(("x", "s")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"
