"""What a process has read lately, so that memory does not grow with the number of shards."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Latest(Generic[Value]):
    """It has no lock, which a fork could leave held. Threads that race only repeat some work."""

    def __init__(self, capacity: int, most: int) -> None:
        self._capacity, self._most = capacity, most
        self._entries: dict[Hashable, tuple[Value, int]] = {}

    def take(self, key: Hashable) -> Value | None:
        """No other thread gets it until it is put back."""
        entry = self._entries.pop(key, None)
        return entry[0] if entry else None

    def put(self, key: Hashable, value: Value, weight: int) -> None:
        """The latest one stays, whatever it weighs."""
        entries = self._entries.copy()
        self._entries[key] = value, weight
        total, count = weight + sum(weight for _, weight in entries.values()), len(entries)
        for old, (_, weight) in entries.items():
            if total <= self._capacity and count < self._most:
                break
            self._entries.pop(old, None)
            total, count = total - weight, count - 1
