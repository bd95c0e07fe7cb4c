"""A thread pool job whose result a caller will wait for."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from recstream._pipeline.pool import Pool

T = TypeVar("T")


class Task(Generic[T]):
    """An urgent call, run by a worker thread or by the first thread that needs its result.

    The I/O thread therefore never waits for a free worker. That could deadlock, because every
    worker may be waiting for memory that only the I/O thread can release.
    """

    def __init__(self, pool: Pool, call: Callable[[], T]) -> None:
        self._call: Callable[[], T] | None = call
        self._error: BaseException | None = None
        self._lock = threading.Lock()  # held while the call runs
        pool.submit(self._run, urgent=True)

    @property
    def done(self) -> bool:
        return self._call is None

    def result(self) -> T:
        self._run()
        if self._error is not None:
            raise self._error
        return self._result

    def _run(self) -> None:
        with self._lock:
            if self._call is not None:
                try:
                    self._result = self._call()
                except BaseException as error:
                    self._error = error
                self._call = None
