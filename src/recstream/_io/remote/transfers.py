"""The two ways to upload a file: as one stream, or as several concurrent chunks."""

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
    """An upload. The object appears atomically at `finish`. A piece must not span two chunks."""

    def write(self, piece: memoryview) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


class Streamed:
    """Uploads through an fsspec file object, which sends each chunk when the chunk is full."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, piece: memoryview) -> None:
        self._file.write(piece)

    def finish(self) -> None:
        self._file.close()

    def abandon(self) -> None:
        # Garbage collection of an open file would complete its upload, and `discard` leaves the
        # file open. fsspec's own files allow `closed` to be set, although that is undocumented.
        with contextlib.suppress(AttributeError):
            self._file.closed = True
        self._file.discard()


class Multipart(abc.ABC):
    """An object that the store assembles from chunks. Any thread may send them, in any order."""

    @abc.abstractmethod
    def send(self, number: int, chunk: io.BytesIO) -> None:
        """Sends a chunk. Numbers start at 1. It is a stream, because aiohttp would copy bytes."""

    @abc.abstractmethod
    def complete(self, count: int) -> None: ...

    @abc.abstractmethod
    def abort(self) -> None:
        """Aborts the upload. It is safe to call this even if nothing was sent."""


class Streams:
    """Limits how many chunks are in flight at once. All the files of a writer share the limit."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.free = threading.Semaphore(count)


class Chunked:
    """Uploads chunks concurrently. A file smaller than one chunk is sent with `put` instead.

    It holds the chunk that is being filled, and one chunk for each stream.
    """

    def __init__(
        self, parts: Multipart, put: Callable[[bytes], None], chunk_size: int, streams: Streams
    ) -> None:
        self._parts, self._put, self._chunk_size, self._streams = parts, put, chunk_size, streams
        self._pool = Pool(streams.count)
        self._sending: deque[Task[None]] = deque()
        self._chunk, self._count = io.BytesIO(), 0
        self._spare: list[io.BytesIO] = []  # sent chunks, reused to avoid page faults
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
        """Waits for the chunks in flight, then aborts.

        The store might keep a chunk that came late.
        """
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
