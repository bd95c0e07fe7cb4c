"""Notices source files that change while a conversion depends on them."""

from __future__ import annotations

import os
import stat
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from recstream._images.watching import WatchedPath
from recstream._message import Changed, has
from recstream.convert._files.explorer import File
from recstream.convert._files.paths import PathLike
from recstream.errors import SourceError

_NONE = 0


class Stamps:
    """Remembers the current size and modification time of `count` files, in four bytes each.

    `path` returns each file's path, or None to leave the file out. If a file is missing, now or
    later, its reader must report that. Pipes are left out because they are read only once. Archive
    members are left out because the archive is checked at every read.
    """

    def __init__(self, count: int, path: Callable[[int], PathLike | None]) -> None:
        self._path = path
        self._stamps = array("I", (_stamp(path(index)) for index in range(count)))

    @classmethod
    def of(cls, path: PathLike) -> Stamps:
        return cls(1, lambda _: path)

    def confirm(self, indexes: Iterable[int] | None = None) -> None:
        """Raises `SourceError` if any of these files has changed. By default, it checks all."""
        for index in range(len(self._stamps)) if indexes is None else indexes:
            if (stamp := self._stamps[index]) and _stamp(self._path(index)) not in (stamp, _NONE):
                reason = Changed(
                    f"{self._path(index)} changed while it was being converted; run it again once "
                    "nothing writes to the source"
                )
                raise SourceError(reason) from None

    @contextmanager
    def blamed(self, indexes: Iterable[int] | None = None) -> Iterator[None]:
        """If the block raises and one of the files has changed, reports the change instead."""
        try:
            yield
        except Exception as error:
            if not has(error, Changed):
                self.confirm(indexes)
            raise

    @contextmanager
    def unchanged(self, indexes: Iterable[int] | None = None) -> Iterator[None]:
        """Wraps reads of these files. Do not store anything that was read until the block ends."""
        with self.blamed(indexes):
            yield
        self.confirm(indexes)

    def watched(self, file: File, index: int) -> PathLike:
        """Wraps an image for a record, so that a worker checks its stamp before using its bytes."""
        return WatchedPath(file, partial(self.confirm, [index])) if isinstance(file, str) else file


def unchanged(path: PathLike) -> AbstractContextManager[None]:
    """Returns a context that raises if the file changes. Wrap every use of the file in it."""
    return Stamps.of(path).unchanged()


def _stamp(path: PathLike | None) -> int:
    try:
        if path is None or not stat.S_ISREG((status := os.stat(path)).st_mode):
            return _NONE
    except (OSError, ValueError):  # `ValueError` is for a name that no file can have
        return _NONE
    return hash((status.st_size, status.st_mtime_ns)) % (2**32 - 1) + 1
