"""Finds the offsets of the samples in a tar."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

from recstream._formats.webdataset.walk import Damage, Sample

_MOST_KEPT = 65536


class Offsets:
    """A sparse table of sample offsets. Whenever it fills up, every other entry is dropped."""

    def __init__(self, steps: Iterable[Sample | Damage]) -> None:
        self.count = 0  # of the samples before `damage`
        self.damage: Damage | None = None
        self._kept = array("q")
        self._stride = 1
        for step in steps:
            if isinstance(step, Damage):
                self.damage = step
                break
            if self.count % self._stride == 0:
                self._kept.append(step.start)
            if len(self._kept) > _MOST_KEPT:
                self._kept, self._stride = self._kept[::2], 2 * self._stride
            self.count += 1

    def before(self, record: int) -> tuple[int, int]:
        """Returns the number and offset of the nearest known sample at or before `record`."""
        index = min(record // self._stride, len(self._kept) - 1)
        return (index * self._stride, self._kept[index]) if self._kept else (0, 0)
