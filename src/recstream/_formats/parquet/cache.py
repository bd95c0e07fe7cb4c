"""A cache shared by the whole process, so memory does not grow with the number of shards."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Latest(Generic[Value]):
    """An LRU cache. It has no lock, which a fork could leave held; races only repeat some work."""

    def __init__(self, capacity: int, most: int) -> None:
        self._capacity, self._most = capacity, most
        self._entries: dict[Hashable, tuple[Value, int]] = {}

    def take(self, key: Hashable) -> Value | None:
        """Removes and returns an entry, so that no other thread uses it until it is put back."""
        entry = self._entries.pop(key, None)
        return entry[0] if entry else None

    def put(self, key: Hashable, value: Value, weight: int) -> None:
        """Adds an entry and evicts old ones. The new entry stays, whatever its weight."""
        entries = self._entries.copy()
        self._entries[key] = value, weight
        total, count = weight + sum(weight for _, weight in entries.values()), len(entries)
        for old, (_, weight) in entries.items():
            if total <= self._capacity and count < self._most:
                break
            self._entries.pop(old, None)
            total, count = total - weight, count - 1
