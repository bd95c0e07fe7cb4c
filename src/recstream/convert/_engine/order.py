"""The order in which a conversion writes its inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._io.sorter import Keys, mixed, seeded

Indexes = NDArray[np.int64]

_ROUNDS = 8
_CHUNK = 8192


class Order:
    """A permutation of the numbers below `count`, or of the `count` numbers in `chosen`.

    If `seed` is None, the order is ascending. The permutation uses constant memory for any count.
    Neither Python nor NumPy promises the same shuffle in its next version, so this class uses a
    Feistel network over SplitMix64, and applies it again to any result that is out of range.
    """

    def __init__(self, count: int, seed: int | None, chosen: Indexes | None = None) -> None:
        self.chosen = chosen
        self.count = count
        self.seed = seed
        self._half = np.uint64(max(4, (max(1, count - 1).bit_length() + 1) // 2))  # in bits
        self._keys = seeded(seed or 0, _ROUNDS)

    def at(self, positions: Indexes) -> Indexes:
        """Returns the input at each position of the output."""
        numbers = self._walked(positions, self._keys)
        return numbers if self.chosen is None else self.chosen[numbers]

    def placing(self, start: int, stop: int) -> Iterator[tuple[Indexes, Indexes]]:
        """Yields chunks of the inputs in that range, in ascending order, with their positions."""
        for first in range(0, self.count, _CHUNK):
            numbers = np.arange(first, min(first + _CHUNK, self.count), dtype=np.int64)
            positions = self._walked(numbers, self._keys[::-1])
            if (own := (start <= positions) & (positions < stop)).any():
                yield (
                    (numbers if self.chosen is None else self.chosen[numbers])[own],
                    positions[own],
                )

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[Indexes]:
        """Yields the inputs in that range of positions, a few thousand at a time."""
        stop = self.count if stop is None else min(stop, self.count)
        for first in range(start, stop, _CHUNK):
            yield self.at(np.arange(first, min(first + _CHUNK, stop)))

    def _walked(self, numbers: Indexes, keys: Keys) -> Indexes:
        """Applies the permutation. The same keys in reverse order apply its inverse."""
        if self.seed is None:
            return numbers.astype(np.int64, copy=False)  # NumPy 1 counts in int32 on Windows
        words = self._permuted(numbers.astype(np.uint64), keys)
        while len(outside := np.flatnonzero(words >= self.count)):
            words[outside] = self._permuted(words[outside], keys)
        return words.astype(np.int64)

    def _permuted(self, words: Keys, keys: Keys) -> Keys:
        mask = (np.uint64(1) << self._half) - np.uint64(1)
        left, right = words >> self._half, words & mask
        for key in keys:
            left, right = right, left ^ (mixed(right + key) & mask)
        swapped: Keys = right << self._half | left
        return swapped


def each(chunks: Iterable[Indexes]) -> Iterator[int]:
    for chunk in chunks:
        yield from chunk.tolist()


def mask_of(count: int, chunks: Iterable[Indexes]) -> NDArray[np.bool_]:
    mask = np.zeros(count, bool)
    for chunk in chunks:
        mask[chunk] = True
    return mask
