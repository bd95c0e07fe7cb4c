"""The budget that work on an image is charged to."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from recstream._images.geometry import Geometry


class Job(Protocol):
    """The pool's side of encoding one record."""

    geometry: Geometry  # an image sets it, and those that follow that image find it

    def working(self, nbytes: int) -> AbstractContextManager[None]:
        """Waits until the budget has `nbytes` for the block. Enter it before allocating."""

    def hold(self, nbytes: int) -> None:
        """Waits until the budget has `nbytes` for the rest of this record's encoding."""

    def converted(self, change: str) -> None:
        """Reports that the stored value differs from the given one, as in "CMYK to RGB"."""


class Unbudgeted:
    """The `Job` of work outside the pool."""

    geometry: Geometry

    def working(self, nbytes: int) -> AbstractContextManager[None]:
        return nullcontext()

    def hold(self, nbytes: int) -> None:
        pass

    def converted(self, change: str) -> None:
        pass
