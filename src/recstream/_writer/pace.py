"""Decides when the next checkpoint is due."""

from __future__ import annotations

import time
from typing import NamedTuple

# A shuffle finishes no shard until its last input, so it always takes checkpoints: after its first
# sorted run, and after later runs at most this often.
_SECONDS_IN_A_SHUFFLE = 2.0
# Files are synced in the background for this long before a checkpoint. Syncing all the time would
# cost a disk-bound writer a quarter of its speed.
_SECONDS_AHEAD = 1.0


class Progress(NamedTuple):
    inputs: int
    placed: int  # records in shards
    runs: int  # sorted runs that this writer has added to a shuffle's spool file


class Pace:
    """`durable` is the progress at the last checkpoint or finished shard."""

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
