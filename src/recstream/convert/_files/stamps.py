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
    """The size and time of `count` files as they are now, in four bytes for each.

    `path` gives each one's, or None to leave it out. A file that is absent, now or later, is left
    to its reader to report. A pipe is left out too, since it is read only once, and so is
    a file in an archive, which is confirmed at every read.
    """

    def __init__(self, count: int, path: Callable[[int], PathLike | None]) -> None:
        self._path = path
        self._stamps = array("I", (_stamp(path(index)) for index in range(count)))

    @classmethod
    def of(cls, path: PathLike) -> Stamps:
        return cls(1, lambda _: path)

    def confirm(self, indexes: Iterable[int] | None = None) -> None:
        """Raises if any of those files has changed. By default it looks at all."""
        for index in range(len(self._stamps)) if indexes is None else indexes:
            if (stamp := self._stamps[index]) and _stamp(self._path(index)) not in (stamp, _NONE):
                reason = Changed(
                    f"{self._path(index)} changed while it was being converted; run it again once "
                    "nothing writes to the source"
                )
                raise SourceError(reason) from None

    @contextmanager
    def blamed(self, indexes: Iterable[int] | None = None) -> Iterator[None]:
        """A failure in here is reported as the change that may have caused it, if there is one."""
        try:
            yield
        except Exception as error:
            if not has(error, Changed):
                self.confirm(indexes)
            raise

    @contextmanager
    def unchanged(self, indexes: Iterable[int] | None = None) -> Iterator[None]:
        """Around reads of those files. Nothing that was read may be stored before it ends."""
        with self.blamed(indexes):
            yield
        self.confirm(indexes)

    def watched(self, file: File, index: int) -> PathLike:
        """An image, for a record. The pool confirms it before it uses the bytes."""
        return WatchedPath(file, partial(self.confirm, [index])) if isinstance(file, str) else file


def unchanged(path: PathLike) -> AbstractContextManager[None]:
    """Around every use of one file."""
    return Stamps.of(path).unchanged()


def _stamp(path: PathLike | None) -> int:
    try:
        if path is None or not stat.S_ISREG((status := os.stat(path)).st_mode):
            return _NONE
    except (OSError, ValueError):  # the latter for a name that no file can have
        return _NONE
    return hash((status.st_size, status.st_mtime_ns)) % (2**32 - 1) + 1
