"""Sorts records by key in fixed memory, using sorted runs in one file.

A run consists of its size in bytes, as a uint64, followed by its records. One pass merges any
number of runs.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recstream._core.buffers import copy_from
from recstream._core.sorting import Arena, Merge
from recstream._io.sink import Copy
from recstream._platform import pread

Keys = NDArray[np.uint64]
GOLDEN = 0x9E3779B97F4A7C15

_SIZE = struct.Struct("<Q")


class Sorter:
    """Collects records with distinct keys, and writes them as sorted runs.

    `write_with` appends to the file, like `Stream.write_with`.
    """

    def __init__(self, write_with: Callable[[int, Copy], None], memory: int) -> None:
        self.runs = 0  # the number of runs written
        self._write_with = write_with
        self._arena = Arena(memory)

    def add(self, data: bytes | memoryview, edges: NDArray[np.int64], keys: Keys) -> None:
        """Adds the records in `data`, whose boundaries are the offsets in `edges`."""
        while len(keys):
            arena = self._arena
            if not (taken := arena.add(data, edges, keys)) and not arena.size:
                arena = Arena(int(edges[1] - edges[0]))  # an oversized record gets its own run
                taken = arena.add(data, edges[:2], keys[:1])
            edges, keys = edges[taken:], keys[taken:]
            if len(keys) or arena is not self._arena:
                self._write(arena)

    def end_run(self) -> None:
        """Writes all the collected records as a run."""
        if self._arena.size:
            self._write(self._arena)

    def _write(self, arena: Arena) -> None:
        head = _SIZE.pack(arena.size)

        arena.sort()
        self._write_with(len(head), partial(copy_from, head))
        self._write_with(arena.size, arena.drain)
        arena.clear()
        self.runs += 1


def merged(descriptor: int, size: int, memory: int) -> Merge:
    """Returns a merge of the runs in a file of `size` bytes. Raises `ValueError` for damage."""
    spans, end = array("q"), 0
    while end < size:
        start = end + _SIZE.size
        end = start + int.from_bytes(pread(descriptor, _SIZE.size, end), "little")
        if not start < end <= size:
            raise ValueError("a run is damaged")
        spans.extend((start, end))
    return Merge(descriptor, np.array(spans, np.int64).reshape(-1, 2), memory)


def mixed(words: Keys) -> Keys:
    """Applies SplitMix64's finaliser. It is a bijection in which each bit depends on all bits."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return words


def seeded(seed: int, count: int) -> Keys:
    """Returns `count` pseudorandom words that are determined by `seed`."""
    start = mixed(np.array([seed % 2**64], np.uint64))
    return mixed(start + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(GOLDEN))


def scattered(numbers: Keys, secrets: Keys) -> Keys:
    """Maps each number to a distinct pseudorandom word. `secrets` is two words from `seeded`."""
    return mixed(mixed(numbers * np.uint64(GOLDEN) + secrets[0]) ^ secrets[1])
