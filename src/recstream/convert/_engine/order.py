"""The order in which a conversion takes its inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.int64]
_Words = NDArray[np.uint64]

_ROUNDS = 8
_CHUNK = 8192
_GOLDEN = 0x9E3779B97F4A7C15


class Order:
    """The numbers below `count`: shuffled by `seed`, or ascending if it is None.

    It takes no memory for any count. Neither Python nor NumPy promises the same shuffle in its
    next version, so this is a Feistel network over SplitMix64, applied again to any number that it
    takes out of range.
    """

    def __init__(self, count: int, seed: int | None) -> None:
        self.count = count
        self.seed = seed
        self._half = np.uint64(max(4, (max(1, count - 1).bit_length() + 1) // 2))  # in bits
        start = _mixed(np.array([(seed or 0) % 2**64], np.uint64))
        self._keys = _mixed(start + np.arange(1, _ROUNDS + 1, dtype=np.uint64) * np.uint64(_GOLDEN))

    def at(self, positions: Indexes) -> Indexes:
        """The input at each position of the output."""
        if self.seed is None:
            return positions.astype(np.int64, copy=False)  # NumPy 1 counts in int32 on Windows
        words = self._permuted(positions.astype(np.uint64))
        while len(outside := np.flatnonzero(words >= self.count)):
            words[outside] = self._permuted(words[outside])
        return words.astype(np.int64)

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[Indexes]:
        """The inputs at those positions, some thousands at a time."""
        stop = self.count if stop is None else min(stop, self.count)
        for first in range(start, stop, _CHUNK):
            yield self.at(np.arange(first, min(first + _CHUNK, stop)))

    def _permuted(self, words: _Words) -> _Words:
        mask = (np.uint64(1) << self._half) - np.uint64(1)
        left, right = words >> self._half, words & mask
        for key in self._keys:
            left, right = right, left ^ (_mixed(right + key) & mask)
        swapped: _Words = right << self._half | left
        return swapped


def each(chunks: Iterable[Indexes]) -> Iterator[int]:
    for chunk in chunks:
        yield from chunk.tolist()


def mask_of(count: int, chunks: Iterable[Indexes]) -> NDArray[np.bool_]:
    mask = np.zeros(count, bool)
    for chunk in chunks:
        mask[chunk] = True
    return mask


def _mixed(words: _Words) -> _Words:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return words
