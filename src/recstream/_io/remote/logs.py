"""Stores a growing file as a folder of immutable objects.

Each object is a *segment*, named GENERATION-OFFSET. The file's content is the latest generation,
from offset 0 up to the first gap. So a single put replaces the file, and a single removal deletes
it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from recstream._io.folder import File
from recstream._io.remote.driver import Entry
from recstream._io.remote.store import Store

_LARGEST_SEGMENT = 512 * 1024
_NAME = re.compile(r"([0-9]{6,})-([0-9]{15})")


class Segment(NamedTuple):
    generation: int
    offset: int
    size: int = 0

    @property
    def name(self) -> str:
        return f"{self.generation:06}-{self.offset:015}"


def segments_in(entries: dict[str, Entry]) -> list[Segment]:
    """Returns all the segments among a folder's entries in order, including stale ones."""
    return sorted(
        Segment(int(match[1]), int(match[2]), entry[0])
        for name, entry in entries.items()
        if (match := _NAME.fullmatch(name)) and not isinstance(entry, bool)
    )


def current(segments: list[Segment]) -> list[Segment]:
    """Returns the segments that make up the file, or an empty list if there is no file."""
    run, end = [], 0
    for segment in segments:
        if segment.generation == segments[-1].generation and segment.offset == end:
            run.append(segment)
            end += segment.size
    return run


class Log(File):
    def __init__(self, store: Store, url: str, generation: int = 0, size: int = 0) -> None:
        self._store = store
        self._url = url
        self._next = Segment(generation, size)
        self._pending = bytearray()

    def write(self, data: memoryview) -> None:
        self._pending += data
        if len(self._pending) >= _LARGEST_SEGMENT:
            self.sync()

    def sync(self) -> None:
        if self._pending:
            self._store.create(f"{self._url}/{self._next.name}", bytes(self._pending))
            self._next = self._next._replace(offset=self._next.offset + len(self._pending))
            self._pending.clear()

    def close(self) -> None:
        pass
