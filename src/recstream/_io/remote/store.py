"""Operations on objects, through fsspec. Its drivers do the retrying."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from recstream._io import access
from recstream._io.folder import Identity
from recstream._io.remote import drivers
from recstream._io.remote.driver import Driver, Entry
from recstream._io.remote.failures import anothers, translated


class Store:
    """An object store. Methods accept full URLs, and raise `OSError` with an `errno` and the URL.

    It keeps the storage options that were in force when it was created. They are included if it is
    pickled.
    """

    def __init__(self, url: str) -> None:
        self.is_conditional = False  # whether `touch` found support for conditional writes
        self._root = drivers.root_of(url)
        self._access = access.current()
        self._opened: tuple[int, Driver] | None = None  # a forked child needs its own connections

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": None}

    @contextlib.contextmanager
    def calling(self, url: str) -> Iterator[Driver]:
        if self._opened is None or self._opened[0] != os.getpid():
            self._opened = os.getpid(), drivers.connect(self._root, self._access)
        try:
            yield self._opened[1]
        except MemoryError:
            raise
        except Exception as error:
            # The original error is dropped, because its text may contain credentials.
            raise translated(error, url, self._access) from None

    def is_folder(self, url: str) -> bool:
        with contextlib.suppress(FileNotFoundError), self.calling(url) as driver:
            return driver.is_folder(url)
        return False

    def identity(self, url: str) -> Identity | None:
        with contextlib.suppress(FileNotFoundError), self.calling(url) as driver:
            return driver.identity(url)
        return None

    def entries(self, url: str, deep: bool = False) -> dict[str, Entry]:
        """Returns a folder's entries by name. With `deep`, returns its files at any depth."""
        with contextlib.suppress(FileNotFoundError), self.calling(url) as driver:
            return driver.files_below(url) if deep else driver.entries(url)
        return {}

    def files_matching(self, pattern: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError), self.calling(pattern) as driver:
            return sorted(driver.files_matching(pattern))
        return []

    def get(self, url: str, start: int | None = None, stop: int | None = None) -> bytes:
        return self.get_with_identity(url, start, stop)[0]

    def get_with_identity(
        self, url: str, start: int | None, stop: int | None
    ) -> tuple[bytes, Identity | None]:
        with self.calling(url) as driver:
            return driver.get(url, start, stop)

    def touch(self, url: str) -> None:
        """Creates an empty object, and uses it to set `is_conditional`."""
        with self.calling(url) as driver:
            self.is_conditional = driver.touch(url)

    def put(self, url: str, data: bytes) -> None:
        with self.calling(url) as driver:
            driver.put(url, data, exclusive=False)

    def create(self, url: str, data: bytes) -> None:
        """Like `put`, but never replaces another writer's object if the store `is_conditional`."""
        try:
            with self.calling(url) as driver:
                driver.put(url, data, self.is_conditional)
        except FileExistsError:
            if self.get(url) != data:  # if equal, our own put succeeded but its response was lost
                raise anothers(url) from None

    def copy(
        self,
        source: str,
        target: str,
        stream: Callable[[str, str, int], None],
        proven: Identity | None = None,
    ) -> None:
        """Copies an object, and returns once `target` is complete.

        If the store cannot copy, the object is moved. If it cannot move either, `stream` is called.

        With `proven`, this raises `FileExistsError` if the source no longer has that identity, or
        if the store detects that another writer wrote the target first.
        """
        with self.calling(target) as driver:
            insists = self.is_conditional and driver.copies_by_version()
        if not (original := proven if proven and insists else self.identity(source)):
            raise FileNotFoundError(errno.ENOENT, "No such object", source)
        if proven and proven != original:
            raise FileExistsError(errno.EEXIST, "The object was replaced", source)
        size, version = original
        with self.calling(target) as driver:
            done = driver.copy(source, target, size, version if proven and insists else None)
        if not done:
            stream(source, target, size)
        elif (self.identity(target) or (None,))[0] != size:
            if self.identity(source) == original:
                self.remove(target)
            problem = f"The store copied {size:,} bytes but does not have them; check the store"
            raise OSError(errno.EIO, problem, target)

    def remove(self, url: str) -> None:
        with contextlib.suppress(FileNotFoundError), self.calling(url) as driver:
            driver.remove(url)

    def abandon_uploads(self, urls: Iterable[str]) -> None:
        """Aborts unfinished uploads at or below `urls`, which S3 would keep and bill.

        Errors are ignored, because the credentials may not allow this.
        """
        if urls := list(urls):
            with contextlib.suppress(OSError), self.calling(urls[0]) as driver:
                driver.abandon_uploads(urls)
