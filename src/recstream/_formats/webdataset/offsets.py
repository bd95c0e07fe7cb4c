"""Where the samples of a tar start."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

from recstream._formats.webdataset.walk import Damage, Sample

_MOST_KEPT = 65536


class Offsets:
    """The offset of every so many samples. Whenever that list fills, every other is dropped."""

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
        """The number and the offset of the nearest sample that is known, from that one back."""
        index = min(record // self._stride, len(self._kept) - 1)
        return (index * self._stride, self._kept[index]) if self._kept else (0, 0)
