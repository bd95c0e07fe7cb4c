"""When the next checkpoint is due."""

from __future__ import annotations

import time
from typing import NamedTuple

# A shuffle has no shard to show until its last input, so it takes checkpoints unasked: at the end
# of its first run, and of later ones no more often than this.
_SECONDS_IN_A_SHUFFLE = 2.0
# For so long before a checkpoint, files are synced in the background. To do that all the time
# would cost a writer that keeps the disk busy a quarter of its speed.
_SECONDS_AHEAD = 1.0


class Progress(NamedTuple):
    inputs: int
    placed: int  # records in shards
    runs: int  # that this writer has put in a shuffle's spool


class Pace:
    """`durable` is how far the last checkpoint or finished shard came."""

    def __init__(self, seconds: float | None, durable: Progress) -> None:
        self._seconds = seconds
        self.note(durable)

    def note(self, durable: Progress) -> None:
        self.durable, self._since = durable, time.monotonic()

    def is_near(self) -> bool:
        waited = time.monotonic() - self._since
        return self._seconds is not None and waited >= self._seconds - _SECONDS_AHEAD

    def is_due(self, runs: int) -> bool:
        waited = time.monotonic() - self._since
        if self._seconds is not None and waited >= self._seconds:
            return True
        is_first = not self.durable.runs
        return runs > self.durable.runs and (is_first or waited >= _SECONDS_IN_A_SHUFFLE)
