"""Keeps a source's findings the same after a resume, without holding them in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream import RecordError
from recstream._failures import machine_failure
from recstream.convert._engine import Files
from recstream.convert._files.explorer import File

_UNSEEN, _CLEAN, _FLAGGED = range(3)
_THREADS = 4  # the threads mostly wait for the disk
_AT_ONCE = 64  # limits how many archive members are in memory at once


class Review:
    """Tracks which of the inputs in the mask `own` have findings.

    Any thread may mark an input, and may do so more than once.
    """

    def __init__(self, own: NDArray[np.bool_]) -> None:
        self._own = own
        self._states = np.where(own, np.uint8(_UNSEEN), np.uint8(_CLEAN))

    def mark(self, index: int, has_findings: bool) -> None:
        self._states[index] = _FLAGGED if has_findings and self._own[index] else _CLEAN

    def flagged(self, look: Callable[[int, Any], object], files: Files | None) -> Iterator[int]:
        """Returns the indexes of the inputs that have findings, in ascending order.

        First calls `look` on each input that this run has not marked, such as those that a resume
        skipped. `look` receives the index and the file (None without `files`), and must mark the
        input. If `look` raises `RecordError`, the input is a reject and has no findings.
        """

        def see(index: int, file: File | None) -> None:
            self.mark(index, False)
            with passing_over_a_bad_input():
                look(index, file)

        unseen = np.flatnonzero(self._states == _UNSEEN)
        unseen = files.in_order(unseen) if files else unseen
        with ThreadPoolExecutor(_THREADS) as pool:
            for start in range(0, len(unseen), _AT_ONCE):
                some = unseen[start : start + _AT_ONCE].tolist()
                list(pool.map(see, some, map(files.file, some) if files else repeat(None)))
        return map(int, np.flatnonzero(self._states == _FLAGGED))


@contextmanager
def passing_over_a_bad_input() -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        if failure := machine_failure(error):
            raise failure from None
