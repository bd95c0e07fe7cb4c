"""Limits the memory and the CPU time of the next step, since a damaged file can ask for any."""

from __future__ import annotations

from recstream import _platform

_SPARE_MEMORY = 96 * 2**20
_BYTES_A_SECOND = 5e6  # well below that of any filter

seconds = 0.0  # that any step may take


def allow(memory: int = 0, work: int = 0) -> None:
    """From now, allows that much more memory, and the time to go through `work` bytes."""
    allow_time(work)
    _platform.limit_memory(_SPARE_MEMORY + memory)


def allow_time(work: int = 0) -> None:
    _platform.limit_time(seconds + work / _BYTES_A_SECOND)
