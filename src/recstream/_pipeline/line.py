"""One queue that gives both order and back-pressure.

Work takes its place in the line before it is done, and pays for the place in bytes. Places are
filled in any order, and leave from the front.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Halted(BaseException):
    """The line has a `failure`. Not an `Exception`, so that nothing takes it for a bad record."""


class Place(Generic[T]):
    __slots__ = ("cost", "result")

    def __init__(self, cost: int) -> None:
        self.cost = cost
        self.result: T | None = None


class Line(Generic[T]):
    """Holds at most `limit` bytes, plus whatever its front place needs.

    New places may use only half of the limit. The rest is for work under way to grow into:
    otherwise queued input would fill the budget, and leave room for one encoder at a time.
    """

    def __init__(self, limit: int, workers: int) -> None:
        self.entry_limit = limit // 2
        self._limit = limit
        # Enough to keep every worker busy, also while the front is slow, and no more.
        self._most_unfilled = 4 * workers
        self._most_places = 64 * workers
        self._lock = threading.RLock()  # guards every field below, and each place's
        self._entry = threading.Condition(self._lock)
        self._growth = threading.Condition(self._lock)
        self._front_filled = threading.Condition(self._lock)
        self._departure = threading.Condition(self._lock)
        self._places: deque[Place[T]] = deque()
        self._used = 0
        self._unfilled = 0
        self._departed = 0
        self.failure: BaseException | None = None
        self.waited_seconds = 0.0  # by producers

    def __len__(self) -> int:
        return len(self._places)

    def wait_for_room(self, cost: int) -> None:
        with self._lock:
            while self._alive() and self._places and not self._admits(cost):
                self._wait(self._entry)

    def enter(self, cost: int) -> Place[T]:
        """Waits for room, and takes the last place. One thread at a time may call it."""
        with self._lock:
            self.wait_for_room(cost)
            place: Place[T] = Place(cost)
            self._places.append(place)
            self._used += cost
            self._unfilled += 1
            return place

    def grow(self, place: Place[T], extra: int) -> None:
        """Waits until `place` may hold `extra` more bytes. The front one never waits."""
        with self._lock:
            while self._alive() and self._used + extra > self._limit:
                if place is self._places[0]:
                    break
                self._growth.wait()
            place.cost += extra
            self._used += extra

    def fill(self, place: Place[T], result: T, cost: int | None = None) -> None:
        """Completes `place`, which from now on holds `cost` bytes if that is given."""
        with self._lock:
            if self.failure is not None:
                return
            place.result = result
            self._unfilled -= 1
            self._shrink(place, 0 if cost is None else place.cost - cost)
            if place is self._places[0]:
                self._front_filled.notify()

    def front(self, timeout: float) -> T | None:
        """The front place's result, or None if it takes too long. The place stays."""
        with self._lock:
            if self._alive() and not (self._places and self._places[0].result is not None):
                self._front_filled.wait(timeout)
            return self._places[0].result if self._alive() and self._places else None

    def pop(self) -> None:
        """Lets the front place leave, and frees its bytes."""
        with self._lock:
            self._alive()
            place = self._places.popleft()
            place.result = None
            self._departed += 1
            self._shrink(place, place.cost)
            self._departure.notify_all()

    def drain(self, timeout: float | None = None) -> None:
        """Waits, at most `timeout`, until all that is now in the line has left."""
        with self._lock:
            goal = self._departed + len(self._places)
            start = time.perf_counter()
            self._departure.wait_for(lambda: self._alive() and self._departed >= goal, timeout)
            self.waited_seconds += time.perf_counter() - start

    def fail(self, error: BaseException) -> None:
        """Keeps the first error. Every call that waits, or would, then raises `Halted`."""
        with self._lock:
            if self.failure is None:
                self.failure = error
                self._places.clear()
                for waiters in (self._entry, self._growth, self._front_filled, self._departure):
                    waiters.notify_all()

    def _shrink(self, place: Place[T], freed: int) -> None:
        place.cost -= freed
        self._used -= freed
        self._growth.notify_all()
        if self._admits(0):
            self._entry.notify_all()

    def _alive(self) -> bool:
        if self.failure is not None:
            raise Halted
        return True

    def _admits(self, cost: int) -> bool:
        return (
            self._used + cost <= self.entry_limit
            and self._unfilled < self._most_unfilled
            and len(self._places) < self._most_places
        )

    def _wait(self, condition: threading.Condition) -> None:
        start = time.perf_counter()
        condition.wait()
        self.waited_seconds += time.perf_counter() - start
