"""The two ways in which a file's bytes reach a store: as one stream, or as chunks at once."""

from __future__ import annotations

import abc
import contextlib
import io
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from recstream._io.remote import overlap
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task


class Transfer(Protocol):
    """The object appears at `finish`, whole. No piece spans two chunks."""

    def write(self, piece: memoryview) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


class Streamed:
    """Through one of fsspec's files, which sends each chunk when it is full."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, piece: memoryview) -> None:
        self._file.write(piece)

    def finish(self) -> None:
        self._file.close()

    def abandon(self) -> None:
        # Collecting an open file would complete its upload, and `discard` leaves it open.
        # fsspec's own files let `closed` be set, though that is undocumented.
        with contextlib.suppress(AttributeError):
            self._file.closed = True
        self._file.discard()


class Multipart(abc.ABC):
    """An object that a store joins from chunks, which may come in any order, from any thread."""

    @abc.abstractmethod
    def send(self, number: int, chunk: io.BytesIO) -> None:
        """They count from 1. Given bytes, aiohttp would hold a copy of them."""

    @abc.abstractmethod
    def complete(self, count: int) -> None: ...

    @abc.abstractmethod
    def abort(self) -> None:
        """Also if nothing was sent."""


class Streams:
    """How many chunks may be under way at once. All the files of a writer share them."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.free = threading.Semaphore(count)


class Chunked:
    """Holds the chunk that is filling, and one for each stream. A smaller file is `put`."""

    def __init__(
        self, parts: Multipart, put: Callable[[bytes], None], chunk_size: int, streams: Streams
    ) -> None:
        self._parts, self._put, self._chunk_size, self._streams = parts, put, chunk_size, streams
        self._pool = Pool(streams.count)
        self._sending: deque[Task[None]] = deque()
        self._chunk, self._count = io.BytesIO(), 0
        self._spare: list[io.BytesIO] = []  # that were sent, and whose pages cost nothing to fill
        self._is_wanted = True  # until a chunk has failed, or the file is abandoned

    def write(self, piece: memoryview) -> None:
        self._chunk.write(piece)
        if self._chunk.tell() == self._chunk_size:
            self._start_the_chunk()

    def finish(self) -> None:
        if not self._count:
            return self._put(self._chunk.getvalue())  # which copies nothing
        if self._chunk.tell():
            self._start_the_chunk()
        self._collect()
        overlap.end(self._pool)
        return self._parts.complete(self._count)

    def abandon(self) -> None:
        """It waits for the chunks under way, which the store might keep if they came later."""
        self._is_wanted = False
        while self._sending:
            with contextlib.suppress(Exception):
                self._collect()
        overlap.end(self._pool)
        self._parts.abort()

    def _start_the_chunk(self) -> None:
        self._streams.free.acquire()
        self._count += 1
        self._chunk.truncate()
        self._sending.append(Task(self._pool, partial(self._send, self._count, self._chunk)))
        self._chunk = self._spare.pop() if self._spare else io.BytesIO()
        while self._sending and (self._sending[0].done or not self._is_wanted):
            self._sending.popleft().result()

    def _collect(self) -> None:
        while self._sending:
            self._sending.popleft().result()

    def _send(self, number: int, chunk: io.BytesIO) -> None:
        try:
            if self._is_wanted:
                chunk.seek(0)
                self._parts.send(number, chunk)
                if not chunk.closed and len(self._spare) < 2:
                    chunk.seek(0)
                    self._spare.append(chunk)
        except BaseException:
            self._is_wanted = False
            raise
        finally:
            self._streams.free.release()
