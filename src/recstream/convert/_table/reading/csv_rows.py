"""Finds the offset and line number of each CSV row, following the rules of Python's `csv`.

pyarrow reports neither, and it lets an unclosed quote swallow the rows that follow.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recstream.convert._table.reading.rows import Mask, Numbers

_QUOTE, _SPACE, _LF, _CR = b'" \n\r'


class Rows:
    """The complete rows at the start of `data`. With `is_spaced`, cells may have leading spaces.

    Attributes:
        edges: The offset at which each row starts, and then the end of the last row.
        lines: The number of lines before each edge.
        misquoted: The first row in which a closing quote does not end its cell.
        is_open: Whether `data` ends inside quotes.
    """

    def __init__(self, data: bytes, separator: int, is_spaced: bool, is_last: bool) -> None:
        self._data, self._separator = data, separator
        self._bytes = np.frombuffer(data, np.uint8)
        self._is_border = np.isin(np.arange(256), (separator, _LF, _CR))
        self._spaces = self._leading_spaces() if is_spaced else np.empty(0, np.int64)
        self._quotes, self._is_inside, faults = self._quoting()
        self.is_open = bool(self._is_inside[-1])

        ends = self._line_ends(is_last)
        numbers = np.arange(1, len(ends) + 1)
        if len(self._quotes):
            is_outside = self._are_outside(ends)
            ends, numbers = ends[is_outside], numbers[is_outside]
        self.edges = np.concatenate(([0], ends + 1))
        self.lines = np.concatenate(([0], numbers))
        self.misquoted = int(ends.searchsorted(faults[0])) if len(faults) else None

    def __len__(self) -> int:
        return len(self.edges) - 1

    def text(self, row: int) -> str:
        return self._data[self.edges[row] : self.edges[row + 1]].decode()

    def are_filled(self) -> Mask:
        """Returns whether each row contains more than a line ending."""
        firsts = self._bytes[self.edges[:-1]]
        return np.asarray((firsts != _LF) & (firsts != _CR))

    def widths(self) -> Numbers:
        """Returns the number of cells in each row."""
        separators = np.flatnonzero(self._bytes == self._separator)
        is_real = self._are_outside(separators) & ~np.isin(separators, self._padding)
        return np.diff(separators[is_real].searchsorted(self.edges)) + 1

    def joined(self, chosen: Mask) -> bytes | memoryview:
        """Returns the bytes of the chosen rows, without the leading spaces of their cells."""
        first = int(chosen.argmax())
        if chosen[first:].all() and not len(self._padding):
            return memoryview(self._data)[self.edges[first] : self.edges[-1]]
        is_kept = np.repeat(chosen, np.diff(self.edges))
        is_kept[self._padding] = False
        return self._bytes[: len(is_kept)][is_kept].tobytes()

    @cached_property
    def _padding(self) -> Numbers:
        spaces: Numbers = self._spaces[self._spaces < self.edges[-1]]
        return spaces[self._are_outside(spaces)]

    def _are_outside(self, places: Numbers) -> Mask:
        return ~self._is_inside[self._quotes.searchsorted(places, side="right")]

    def _follow_a_border(self, places: Numbers) -> Mask:
        return np.asarray(self._is_border[self._bytes[places - 1]] | (places == 0))

    def _line_ends(self, is_last: bool) -> Numbers:
        """Returns the offset of the last byte of each line."""
        is_end = self._bytes == _LF
        # A CR at the very end of `data` may still be followed by a line feed.
        if b"\r" in self._data:
            is_end[:-1] |= (self._bytes[:-1] == _CR) & ~is_end[1:]
        if is_last:
            is_end[-1:] = True
        return np.flatnonzero(is_end)

    def _leading_spaces(self) -> Numbers:
        """Returns the offsets of spaces that would start a cell if they were outside quotes."""
        spaces = np.flatnonzero(self._bytes == _SPACE)
        if self._separator == _SPACE:
            return spaces[self._follow_a_border(spaces)]
        starts, lengths = _runs(spaces)
        return spaces[np.repeat(self._follow_a_border(starts), lengths)]

    def _quoting(self) -> tuple[Numbers, Mask, Numbers]:
        """Finds which parts of the data are quoted.

        Returns three arrays: the start of each run of quotes; whether the text is quoted before the
        first run and after each run; and the offsets at which text follows a closing quote.

        A run of even length changes nothing. A run of odd length closes a quoted cell, or opens one
        if it is at the start of a cell. Anywhere else it is plain text. So the text after an odd
        run that is not at the start of a cell is never quoted, and each later odd run toggles
        quoting.
        """
        if b'"' not in self._data:
            return np.empty(0, np.int64), np.zeros(1, bool), np.empty(0, np.int64)
        starts, lengths = _runs(np.flatnonzero(self._bytes == _QUOTE))
        is_at_start = self._follow_a_border(starts)
        if len(self._spaces):
            is_at_start |= np.isin(starts - 1, self._spaces)
        is_odd = (lengths & 1).astype(bool)
        switches = np.cumsum(is_odd & is_at_start)
        switches -= np.maximum.accumulate(switches * (is_odd & ~is_at_start))
        is_inside = np.concatenate(([False], (switches & 1).astype(bool)))
        after = (starts + lengths)[(is_inside[:-1] | is_at_start) & ~is_inside[1:]]
        after = after[after < len(self._bytes)]
        return starts, is_inside, after[~self._is_border[self._bytes[after]]]


def _runs(places: Numbers) -> tuple[Numbers, Numbers]:
    """Returns the start and the length of each run of consecutive offsets."""
    firsts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
    return places[firsts], np.diff(firsts, append=len(places))
