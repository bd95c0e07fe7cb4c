"""A prefix in an object store, as a `Folder`.

A store has no folders to make or to sync, and no locks. What it has accepted is durable.
"""

from __future__ import annotations

import contextlib
import errno
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from recstream._io.folder import MOST_CHUNKS, SMALLEST_CHUNK, File, Folder, Handle, Identity, R, T
from recstream._io.names import is_log
from recstream._io.remote import logs
from recstream._io.remote.store import Store
from recstream._io.remote.uploads import Upload
from recstream._io.spool import Spooled
from recstream._pipeline.pool import Pool
from recstream._pipeline.task import Task

# Requests at once. botocore keeps ten connections.
_THREADS = 8
_READ_SIZE = 8 * 1024 * 1024

_thread = threading.local()


class _NoLock:
    def close(self) -> None:
        pass


class Bucket(Folder):
    """With a `spool_dir`, its files can be changed until they are synced."""

    def __init__(
        self, url: str, chunk_size: int = SMALLEST_CHUNK, spool_dir: str | None = None
    ) -> None:
        self._url = url
        self._store = Store(url)
        self._chunk_size = chunk_size
        self._spool_dir = spool_dir
        self._streaming = threading.Lock()  # the budget has room for one upload

    def path(self, name: str = "") -> str:
        return f"{self._url}/{name}" if name else self._url

    def identity(self, name: str) -> Identity | None:
        if is_log(name):
            segments = logs.current(self._segments(name))
            return (sum(segment.size for segment in segments), "") if segments else None
        entry = self._entry(name)
        return None if isinstance(entry, bool) else entry

    def is_folder(self, name: str) -> bool:
        return self._entry(name) is True

    def is_special(self, name: str) -> bool:
        return False

    def names(self, name: str = "") -> list[str]:
        return sorted(self._entries(name))

    def read(self, name: str) -> bytes | None:
        with contextlib.suppress(FileNotFoundError):
            if not is_log(name):
                return self._store.get(self.path(name))
            if urls := self._urls(name, logs.current(self._segments(name))):
                return b"".join(self.each(self._store.get, urls))
        return None

    def blocks(self, name: str) -> Iterator[memoryview]:
        if is_log(name):
            for url in self._urls(name, logs.current(self._segments(name))):
                yield memoryview(self._store.get(url))
            return
        size = self.size(name)
        if size is None:
            self._store.get(self.path(name))  # which raises
        for start in range(0, size or 0, _READ_SIZE):
            yield memoryview(self._store.get(self.path(name), start, start + _READ_SIZE))

    def snapshot(self) -> Folder:
        return _Snapshot(self._url)

    def each(self, call: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """If it raises, no call is still running."""
        items = list(items)
        if len(items) < 2 or getattr(_thread, "is_busy", False):
            return list(map(call, items))
        pool, results = Pool(_THREADS), []
        pending: deque[Task[R]] = deque()
        try:
            for item in items:
                pending.append(Task(pool, partial(_as_one_of_many, call, item)))
                if len(pending) > _THREADS:
                    results.append(pending.popleft().result())
            return results + [task.result() for task in pending]
        finally:
            pool.stop()
            for thread in pool.threads:
                thread.join()

    def free_space(self) -> None:
        return None

    def make(self, name: str = "") -> None:
        pass

    def create(self, name: str) -> File:
        if is_log(name):
            return logs.Log(self._store, self.path(name))
        upload = partial(Upload, self._store, self.path(name), self._chunk_size)
        return upload() if self._spool_dir is None else Spooled(upload, self._spool_dir)

    def touch(self, name: str) -> None:
        self._store.put(self.path(name), b"")

    def reopen(self, name: str, size: int) -> File:
        segments = self._segments(name)
        beyond = [segment for segment in segments if segment.offset >= size]
        self.each(self._store.remove, self._urls(name, beyond))
        return logs.Log(self._store, self.path(name), segments[-1].generation, size)

    def restart(self, name: str, data: bytes) -> File:
        old = self._segments(name)
        log = logs.Log(self._store, self.path(name), old[-1].generation + 1 if old else 0)
        log.write(memoryview(data))
        log.sync()
        self.each(self._store.remove, self._urls(name, old))
        return log

    def freeze(self, name: str) -> str:
        with contextlib.closing(self.create(frozen := f"{name}.whole")) as file:
            for block in self.blocks(name):
                file.write(block)
            file.sync()
        return frozen

    def lock(self, name: str) -> Handle:
        """It keeps nobody out. But it finds a wrong bucket or a missing right before any work."""
        self.touch(name)
        return _NoLock()

    def is_locked(self, name: str) -> bool:
        return False

    def rename(self, source: str, target: str) -> None:
        self._store.copy(self.path(source), self.path(target), self._stream)
        self._store.remove(self.path(source))

    def remove(self, name: str) -> None:
        if not is_log(name):
            self._store.remove(self.path(name))
            return
        segments = self._segments(name)
        latest = [each for each in segments if each.generation == segments[-1].generation]
        # In this order, so that no earlier state of the file comes back.
        for group in (segments[: -len(latest) or None], latest[:1], latest[1:]):
            self.each(self._store.remove, self._urls(name, group))

    def remove_if_empty(self, name: str) -> None:
        pass

    def abandon_uploads(self, *names: str) -> None:
        self._store.abandon_uploads(map(self.path, names))

    def sync(self, name: str = "") -> None:
        pass

    def _stream(self, source: str, target: str, size: int) -> None:
        step = SMALLEST_CHUNK
        chunk_size = step * (size // (step * MOST_CHUNKS) + 1)
        with self._streaming, contextlib.closing(Upload(self._store, target, chunk_size)) as upload:
            for start in range(0, size, step):
                stop = min(start + step, size)
                if len(data := self._store.get(source, start, stop)) != stop - start:
                    raise OSError(errno.EIO, "The object was cut while it was copied", source)
                upload.write(memoryview(data))
            upload.sync()

    def _entry(self, name: str) -> Identity | bool:
        return self._store.entry(self.path(name))

    def _entries(self, name: str) -> dict[str, Identity | bool]:
        return self._store.entries(self.path(name))

    def _segments(self, name: str) -> list[logs.Segment]:
        return logs.segments_at(self._store, self.path(name))

    def _urls(self, name: str, segments: list[logs.Segment]) -> list[str]:
        return [self.path(f"{name}/{segment.name}") for segment in segments]


class _Snapshot(Bucket):
    """Lists each folder once. That takes a request for every thousand files, and not for each."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._listings: dict[str, dict[str, Identity | bool]] = {}

    def snapshot(self) -> Folder:
        return self

    def _entry(self, name: str) -> Identity | bool:
        folder, _, last = name.rpartition("/")
        return self._entries(folder).get(last, False) if name else super()._entry(name)

    def _entries(self, name: str) -> dict[str, Identity | bool]:
        if name not in self._listings:
            self._listings[name] = super()._entries(name)
        return self._listings[name]


def _as_one_of_many(call: Callable[[T], R], item: T) -> R:
    _thread.is_busy = True  # so that it starts no threads of its own
    try:
        return call(item)
    finally:
        _thread.is_busy = False
