"""A prefix in an object store, as a `Folder`.

An object store has no locks, and no folders to create or sync. Data is durable as soon as the store
has accepted it.
"""

from __future__ import annotations

import contextlib
import errno
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from recstream._io.folder import MOST_CHUNKS, SMALLEST_CHUNK, File, Folder, Handle, Identity, R, T
from recstream._io.names import is_log
from recstream._io.remote import downloads, logs, overlap
from recstream._io.remote.driver import Entry
from recstream._io.remote.store import Store
from recstream._io.remote.transfers import Streams
from recstream._io.remote.uploads import Upload
from recstream._io.spool import Spooled

_SMALL_READ = 2**20  # the read size when many files are read at once


class _NoLock:
    def close(self) -> None:
        pass


class Bucket(Folder):
    """A `Folder` in an object store. With `spool_dir`, a file can be patched until it is synced."""

    def __init__(
        self,
        url: str,
        chunk_size: int = SMALLEST_CHUNK,
        streams: int | None = None,
        spool_dir: str | None = None,
        store: Store | None = None,
    ) -> None:
        self._url = url
        self._store = store or Store(url)
        self._chunk_size = chunk_size
        self._streams = Streams(streams or downloads.STREAMS)
        self._spool_dir = spool_dir
        self._streaming = threading.Lock()  # the memory budget allows only one upload

    def __reduce__(self) -> tuple[Any, ...]:
        return Bucket, (self._url, self._chunk_size, self._streams.count, None, self._store)

    @property
    def keeps_writers_apart(self) -> bool:
        return self._store.is_conditional

    def path(self, name: str = "") -> str:
        return f"{self._url}/{name}" if name else self._url

    def identity(self, name: str) -> Identity | None:
        if is_log(name):
            segments = logs.current(self._segments(name))
            return (sum(segment.size for segment in segments), "") if segments else None
        return self._identity(name)

    def is_folder(self, name: str) -> bool:
        return self._store.is_folder(self.path(name))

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
        size, fetch = self.size(name), partial(self._store.get, self.path(name))
        if size is None:
            size = len(fetch())  # raises the store's own error
        ahead = 0 if overlap.is_one_of_many() else self._streams.count
        step = downloads.LARGEST_RANGE if ahead else _SMALL_READ
        with contextlib.closing(downloads.Download(fetch, size, ahead)) as download:
            for start in range(0, size, step):
                yield memoryview(download.read_at(start, step))

    def snapshot(self, whole: str | None = None) -> Folder:
        return _Snapshot(self._url, store=self._store).snapshot(whole)

    def each(self, call: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return overlap.each(call, items)

    def free_space(self) -> None:
        return None

    def make(self, name: str = "") -> None:
        pass

    def create(self, name: str) -> File:
        if is_log(name):
            return logs.Log(self._store, self.path(name))
        store, url = self._store, self.path(name)
        upload = partial(Upload, store, url, self._chunk_size, self._streams, store.is_conditional)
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
        """Locks nobody out, but detects a wrong bucket or a missing permission before any work."""
        self._store.touch(self.path(name))
        return _NoLock()

    def is_locked(self, name: str) -> bool:
        return False

    def rename(self, source: str, target: str) -> None:
        self.rename_proven(source, target, None)

    def rename_proven(self, source: str, target: str, proven: Identity | None) -> None:
        self._store.copy(self.path(source), self.path(target), self._stream, proven)
        self._store.remove(self.path(source))

    def remove(self, name: str) -> None:
        if not is_log(name):
            self._store.remove(self.path(name))
            return
        segments = self._segments(name)
        latest = [each for each in segments if each.generation == segments[-1].generation]
        # Remove old generations first and then offset 0, so that no earlier content reappears.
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
        create = partial(Upload, self._store, target, chunk_size, Streams(1))
        with self._streaming, contextlib.closing(create()) as upload:
            for start in range(0, size, step):
                stop = min(start + step, size)
                if len(data := self._store.get(source, start, stop)) != stop - start:
                    raise OSError(errno.EIO, "The object was truncated during its copy", source)
                upload.write(memoryview(data))
            upload.sync()

    def _identity(self, name: str) -> Identity | None:
        return self._store.identity(self.path(name))

    def _entries(self, name: str) -> dict[str, Entry]:
        return self._store.entries(self.path(name))

    def _segments(self, name: str) -> list[logs.Segment]:
        return logs.segments_in(self._entries(name))

    def _urls(self, name: str, segments: list[logs.Segment]) -> list[str]:
        return [self.path(f"{name}/{segment.name}") for segment in segments]


class _Snapshot(Bucket):
    """Lists each folder once. That takes one request per thousand files, not one per file."""

    def __init__(self, url: str, store: Store) -> None:
        super().__init__(url, store=store)
        self._listings: dict[str, dict[str, Entry]] = {}
        self._locks: dict[str, threading.Lock] = {}  # so that threads share each listing
        self._wholes: tuple[str, ...] = ()  # fully listed folders, each with a final slash

    def snapshot(self, whole: str | None = None) -> Folder:
        if whole is not None and not f"{whole}/".startswith(self._wholes):
            found: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
            for name, entry in self._store.entries(self.path(whole), deep=True).items():
                folder, steps = whole, name.split("/")
                for step in steps[:-1]:
                    found[folder][step] = True
                    folder = f"{folder}/{step}"
                found[folder][steps[-1]] = entry
            self._listings |= found
            self._wholes += (f"{whole}/",)
        return self

    def is_folder(self, name: str) -> bool:
        return self._entry(name) is True if name else super().is_folder(name)

    def _identity(self, name: str) -> Identity | None:
        if not name:
            return super()._identity(name)
        return None if isinstance(entry := self._entry(name), bool) else entry

    def _entry(self, name: str) -> Entry:
        folder, _, last = name.rpartition("/")
        return self._entries(folder).get(last, False)

    def _entries(self, name: str) -> dict[str, Entry]:
        if name not in self._listings and not f"{name}/".startswith(self._wholes):
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._listings:
                    self._listings[name] = super()._entries(name)
        return self._listings.get(name, {})
