"""Keeps what the workers' heaps hold on to between jobs within an allowance."""

from __future__ import annotations

import threading

from recstream._core.heap import retain, trim


class Heaps:
    """Takes each worker's heap to be as large as its largest job since it was last trimmed.

    Trimming costs the next job its page faults, so it happens only over the allowance.
    """

    def __init__(self, allowance: int, block_size: int) -> None:
        self._allowance = allowance
        self._block_size = block_size
        self._lock = threading.Lock()
        self._sizes: dict[int, int] = {}  # by thread
        self._total = 0

    def after_job(self, peak: int) -> None:
        thread = threading.get_ident()
        before = self._sizes.get(thread, 0)
        if peak <= before:
            return
        if not self._sizes:
            retain(self._block_size)
        with self._lock:
            fits = self._total + peak - before <= self._allowance
            self._sizes[thread] = peak if fits else 0
            self._total += self._sizes[thread] - before
        if not fits:
            trim(peak)
