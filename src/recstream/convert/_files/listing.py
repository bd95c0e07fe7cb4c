"""The names of a conversion's inputs, in little memory."""

from __future__ import annotations

import heapq
import os
import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, Protocol, TypeVar

import numpy as np

_DIGITS = re.compile(r"[0-9]+")
_RUN = 50_000

Key = TypeVar("Key", bound=Hashable)


class _Listed(Protocol):
    def __getitem__(self, index: int, /) -> bytes: ...
    def __iter__(self) -> Iterator[bytes]: ...


class Names:
    """A growing list of relative paths, packed so that millions cost little more than their text.

    Paths are the file system's own bytes, with "/" between the steps on every platform.
    """

    def __init__(self) -> None:
        self._text = bytearray()
        self._bounds = array("q", [0])

    def extend(self, folder: bytes, names: Iterable[bytes]) -> None:
        for name in names:
            self.add(folder + name)

    def add(self, name: bytes) -> None:
        self._text += name
        self._bounds.append(len(self._text))

    def append(self, name: str) -> None:
        self.add(os.fsencode(name))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> bytes:
        return bytes(self._text[self._bounds[index] : self._bounds[index + 1]])

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))

    def text(self, index: int) -> str:
        return os.fsdecode(self[index])


class Index(Generic[Key]):
    """Names by a key. Sorted hashes stand in for a dict, which would cost ten times as much."""

    def __init__(self, names: _Listed, key: Callable[[bytes], Key]) -> None:
        self._names, self._key = names, key
        hashes = np.fromiter(map(hash, map(key, names)), np.int64)
        order = np.argsort(hashes, kind="stable")
        self._hashes, self._order = hashes[order].data, order.data

    def find(self, key: Key) -> list[int]:
        """The numbers of the names that have it, ascending."""
        found, hashes, wanted = [], self._hashes, hash(key)
        at = bisect_left(hashes, wanted)
        while at < len(hashes) and hashes[at] == wanted:
            if self._key(self._names[number := self._order[at]]) == key:
                found.append(number)
            at += 1
        return found

    def doubled(self) -> Iterator[int]:
        """The numbers of all names whose key a later one may have too."""
        hashes = np.asarray(self._hashes)
        return map(int, np.asarray(self._order)[:-1][hashes[:-1] == hashes[1:]])


class Sorter:
    """Sorts names, of which it holds few as objects: those take three times their text."""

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
    """The positions of those that equal an earlier one, found without a set of millions."""
    values = np.asarray(numbers)
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    return map(int, np.sort(order[1:][ordered[1:] == ordered[:-1]]))


def natural(name: str) -> tuple[str, str]:
    """A sort key that orders by code point, except that "2" comes before "10"."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(32), name), name
