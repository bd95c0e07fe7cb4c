"""Finds the next chunk after one whose header is damaged.

Searching for a valid header is not enough, because a record may itself contain chunks.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from recstream._formats.arrayrecord.chunks import HEAD_READ, chunk_around, head_at
from recstream._formats.arrayrecord.footer import RECORDS, START, Footer
from recstream._formats.arrayrecord.groups import Undecodable
from recstream._formats.arrayrecord.layout import BLOCK, SIGNATURE
from recstream._formats.arrayrecord.scanning import find_head
from recstream._io.source import OpenFile

_SEARCH_PIECE = 4096


class Recovery:
    """The recovery state for one pass over a file."""

    def __init__(self, file: OpenFile, footer: int | None) -> None:
        self._file = file
        self._stop = file.size if footer is None else footer
        self._footer: Footer | None = None
        self._rows = np.empty((0, 3), np.int64)  # the rows last read from the footer
        with suppress(Undecodable):
            self._footer = None if footer is None else Footer(file, footer)

    def after(self, damaged: int) -> tuple[int, int | None]:
        """Returns the next chunk's offset, and the number of its first record if that is known."""
        if damaged == 0 and head_at(self._file, len(SIGNATURE)):
            return len(SIGNATURE), 0
        if self._footer:
            with suppress(Undecodable):
                return self._listed_after(self._footer, damaged)
            self._footer = None
        return self._found_after(damaged), None

    def _listed_after(self, footer: Footer, damaged: int) -> tuple[int, int]:
        """Skips further damaged headers, so that a lost sector is reported as one problem."""
        while True:
            starts = self._rows[:, START]
            for row in range(starts.searchsorted(damaged, "right"), len(starts)):
                if head_at(self._file, start := int(starts[row])):
                    return start, footer.listed - int(self._rows[row:, RECORDS].sum())
            self._rows = footer.take()
            if not len(self._rows):
                return footer.offset, footer.listed

    def _found_after(self, damaged: int) -> int:
        """Finds the next chunk without a footer.

        The next valid block header identifies a real chunk. An earlier chunk header is accepted
        only if a chain of chunks leads from it to that chunk.
        """
        blocks = range(damaged - damaged % BLOCK + BLOCK, self._stop, BLOCK)
        known = next(filter(None, (chunk_around(self._file, block) for block in blocks)), None)
        if known and known.start <= damaged:
            return min(known.stop, self._stop)
        goal, offset = known.start if known else self._stop, damaged
        while (first := self._find_head(offset + 1, goal)) is not None:
            offset = first
            while offset < goal and (head := head_at(self._file, offset)):
                # A signature: these chunks belong to a file inside a record.
                if head.type == ord("s"):
                    return goal
                offset = head.end
            if offset == goal or (not known and offset + HEAD_READ > goal):
                return first
        return goal

    def _find_head(self, start: int, stop: int) -> int | None:
        for offset in range(start, stop, _SEARCH_PIECE):
            data = self._file.read_at(offset, _SEARCH_PIECE + HEAD_READ)
            if (found := find_head(data, offset, offset)) is not None:
                return found if found < stop else None
        return None
