"""Scratch files keep data that a shard needs at its end, such as a footer, out of memory."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from recstream._commit.staging import Staging
from recstream._io.sink import SMALL_BUFFER, Buffer, Sink, Staged


class Overflow(Protocol):
    """The file of a `Scratch`."""

    @property
    def size(self) -> int: ...

    def write(self, data: bytes) -> None: ...

    def pieces(self) -> Iterator[Buffer]: ...

    def remove(self) -> None: ...


class Scratch:
    """Bytes that are written and later read back. A small amount stays in memory, with no file."""

    def __init__(
        self, open_file: Callable[[], Overflow], held: bytes = b"", has_a_file: bool = False
    ) -> None:
        self.held = bytearray(held)  # the bytes not yet in the file, which a checkpoint must save
        self._open_file = open_file
        self._file = open_file() if has_a_file else None

    @property
    def size(self) -> int:
        return (self._file.size if self._file else 0) + len(self.held)

    def write(self, data: Buffer) -> None:
        self.held += data
        if len(self.held) >= SMALL_BUFFER:
            self._file = self._file or self._open_file()
            self._file.write(bytes(self.held))
            self.held.clear()

    def pieces(self) -> Iterator[Buffer]:
        """Yields all the bytes in arbitrary pieces. Each is valid until the next is yielded.

        This may be called repeatedly, but `write` must not be called afterwards.
        """
        if self._file:
            yield from self._file.pieces()
        if self.held:
            yield bytes(self.held)

    def remove(self) -> None:
        if self._file:
            self._file.remove()


class InStaging:
    """A scratch file that is one of the shard's open files, so that checkpoints include it."""

    def __init__(self, staging: Staging, sink: Sink) -> None:
        self._staging, self._sink = staging, sink
        self._done: Staged | None = None

    @property
    def size(self) -> int:
        return self._sink.size

    def write(self, data: bytes) -> None:
        self._sink.write(data)

    def pieces(self) -> Iterator[Buffer]:
        done = self._finished()
        with self._staging.reading(name := self._staging.own.staged(done.name), done):
            yield from self._staging.folder.blocks(name)

    def remove(self) -> None:
        self._staging.remove(self._finished().name)

    def _finished(self) -> Staged:
        self._done = self._done or self._sink.finish()
        return self._done


class Nameless:
    """An anonymous temporary file, for an output that has no checkpoints and may be unreadable."""

    def __init__(self, folder: str | None) -> None:
        self.size = 0
        if folder:
            os.makedirs(folder, exist_ok=True)
        self._file = tempfile.TemporaryFile(prefix="_recstream.", dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> None:
        self.size += self._file.write(data)

    def pieces(self) -> Iterator[Buffer]:
        self._file.seek(0)
        return iter(partial(self._file.read, SMALL_BUFFER), b"")

    def remove(self) -> None:
        self._file.close()
