"""Sorts and compares the names of a conversion's inputs, in little memory."""

from __future__ import annotations

import heapq
import re
from array import array
from collections.abc import Iterator

import numpy as np

from recstream.convert._files.names import Names

_DIGITS = re.compile(r"[0-9]+")
_RUN = 50_000


class Sorter:
    """Sorts names. It keeps most of them packed, as `bytes` objects take three times the memory."""

    def __init__(self) -> None:
        self._runs: list[Names] = []
        self._latest: list[bytes] = []

    def add(self, name: bytes) -> None:
        self._latest.append(name)
        if len(self._latest) == _RUN:
            self._runs.append(Names())
            self._runs[-1].extend(b"", sorted(self._latest))
            self._latest.clear()

    def __iter__(self) -> Iterator[bytes]:
        return iter(heapq.merge(*self._runs, sorted(self._latest)))


def repeats(numbers: array[int]) -> Iterator[int]:
    """Yields the positions of numbers that equal an earlier one, without building a large set."""
    values = np.asarray(numbers)
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    return map(int, np.sort(order[1:][ordered[1:] == ordered[:-1]]))


def natural(name: str) -> tuple[str, str]:
    """A sort key that orders by code point, except that "2" comes before "10"."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(32), name), name
