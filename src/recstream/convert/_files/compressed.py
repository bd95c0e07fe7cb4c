"""Reads the members of a compressed tar, either in their order or from a temporary copy."""

from __future__ import annotations

import os
import threading
import weakref
from array import array
from collections.abc import Iterable
from typing import IO


class Stream:
    """A compressed tar. Seeking backwards restarts the decompression."""

    def __init__(self, file: IO[bytes]) -> None:
        self._lock = threading.Lock()
        self._file = file
        self._last = -1, b""  # cached, because links to a file are read right after it
        weakref.finalize(self, self._file.close)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            if offset != self._last[0] or size > len(self._last[1]):
                self._last = -1, b""
                self._file.seek(offset)
                self._last = offset, self._file.read(size)
            return self._last[1][:size]


class Aside:
    """A temporary file with copies of some of an archive's `count` members."""

    def __init__(self, file: IO[bytes], count: int) -> None:
        self._lock = threading.Lock()
        self._file = file
        self._offsets = array("q", [-1]) * count
        weakref.finalize(self, file.close)

    def has(self, number: int) -> bool:
        return self._offsets[number] >= 0

    def place(self, number: int) -> int:
        return self._offsets[number]

    def add(self, number: int, pieces: Iterable[bytes]) -> None:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.writelines(pieces)
            self._offsets[number] = offset

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)
