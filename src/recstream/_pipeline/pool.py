"""Worker threads that start only when there is work for them."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Pool:
    """Runs calls, which must not raise, in the order of submission.

    Unlike an executor's, its threads are daemons, so a stuck call cannot hang the interpreter's
    exit, and urgent calls jump the queue.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.threads: list[threading.Thread] = []
        self.busy_seconds = 0.0
        self._lock = threading.RLock()  # guards every field
        self._work = threading.Condition(self._lock)
        self._calls: deque[Callable[[], object]] = deque()
        self._running = 0
        self._stopped = False

    def submit(self, call: Callable[[], object], urgent: bool = False) -> None:
        with self._lock:
            if self._stopped:
                return
            (self._calls.appendleft if urgent else self._calls.append)(call)
            self._work.notify()
            if len(self.threads) < min(self.size, self._running + len(self._calls)):
                thread = threading.Thread(target=self._serve, name="recstream-worker", daemon=True)
                thread.start()
                self.threads.append(thread)

    def stop(self) -> None:
        """Drops the calls that have not begun. Each thread ends after its current one."""
        with self._lock:
            self._stopped = True
            self._calls.clear()
            self._work.notify_all()

    def _serve(self) -> None:
        while call := self._next():
            start = time.perf_counter()
            call()
            del call
            with self._lock:
                self._running -= 1
                self.busy_seconds += time.perf_counter() - start

    def _next(self) -> Callable[[], object] | None:
        with self._lock:
            while not self._calls and not self._stopped:
                self._work.wait()
            if self._stopped:
                return None
            self._running += 1
            return self._calls.popleft()


class Task(Generic[T]):
    """An urgent call, run by a worker or by whoever needs its result first.

    The I/O thread therefore never waits for a free worker. It must not: all of them may be
    waiting for memory that only it can release.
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
