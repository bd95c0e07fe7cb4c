"""Limits the next step's memory and CPU time, since a damaged file can demand any amount."""

from __future__ import annotations

from recstream import _platform

_SPARE_MEMORY = 96 * 2**20
_BYTES_A_SECOND = 5e6  # well below that of any filter

seconds = 0.0  # the CPU time allowed for any step


def allow(memory: int = 0, work: int = 0) -> None:
    """From now on, allows `memory` more bytes, and enough time to process `work` bytes."""
    allow_time(work)
    _platform.limit_memory(_SPARE_MEMORY + memory)


def allow_time(work: int = 0) -> None:
    _platform.limit_time(seconds + work / _BYTES_A_SECOND)
