"""Turns writes of any size into large aligned ones, and keeps the file's checksum."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import crc32c
import numpy as np

from recstream._storage.local import ALIGNMENT, File

SMALL_BUFFER = 64 * 1024
# A smaller write is not worth a system call of its own, nor a trip past the page cache.
_LARGE_WRITE = 128 * 1024


@dataclass(frozen=True)
class Staged:
    """A file in staging, as far as it is on stable storage."""

    name: str
    size: int
    crc32c: int


class Stream(Protocol):
    """Bytes on their way into a staged file. `write` is done with its argument on return."""

    def write(self, data: bytes | memoryview) -> None: ...

    def finish(self) -> Staged: ...


class Sink:
    """A `Stream` straight into a file.

    Large data is written from where it lies, if it is *in phase*: its address and its place in
    the file are equal modulo `ALIGNMENT`. All else is gathered in a buffer.
    """

    def __init__(self, file: File, name: str, buffer_size: int) -> None:
        self.size = 0  # of all that was given
        self._file = file
        self._name = name
        self._crc = 0
        self._filled = 0
        memory = np.empty(buffer_size + ALIGNMENT, np.uint8).data
        self._buffer = memory[-_address(memory) % ALIGNMENT :][:buffer_size]

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data)
        if len(view) >= _LARGE_WRITE and self._can_write_in_place(view):
            start = -self.size % ALIGNMENT
            stop = len(view) - (self.size + len(view)) % ALIGNMENT
            self._gather(view[:start])
            self._write_out(view[start:stop])
            view = view[stop:]
        self._gather(view)

    def sync(self) -> Staged:
        self._write_out()
        self._file.sync()
        return Staged(self._name, self.size, self._crc)

    def finish(self) -> Staged:
        staged = self.sync()
        self._file.close()
        return staged

    def _can_write_in_place(self, view: memoryview) -> bool:
        return not self._file.takes_direct or (_address(view) - self.size) % ALIGNMENT == 0

    def _gather(self, view: memoryview) -> None:
        while view:
            taken = view[: len(self._buffer) - self._filled]
            self._buffer[self._filled : self._filled + len(taken)] = taken
            self._filled += len(taken)
            self.size += len(taken)
            if self._filled == len(self._buffer):
                self._write_out()
            view = view[len(taken) :]

    def _write_out(self, more: bytes | memoryview = b"") -> None:
        """Writes what is gathered, and then `more`."""
        views = [self._buffer[: self._filled], more]
        for view in views:
            self._crc = crc32c.crc32c(view, self._crc)
        self.size += len(more)
        aligned = self._filled % ALIGNMENT == 0 and self.size % ALIGNMENT == 0
        self._file.write(views, aligned and self._filled + len(more) >= _LARGE_WRITE)
        self._filled = 0


def _address(view: memoryview) -> int:
    address: int = np.frombuffer(view, np.uint8).__array_interface__["data"][0]
    return address
