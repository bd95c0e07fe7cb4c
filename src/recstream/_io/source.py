"""Every system call on a file that is being read."""

from __future__ import annotations

import abc
import errno
import os
import stat
from typing import Protocol

from recstream import _platform
from recstream._io.folder import Identity
from recstream._io.local import identity_of
from recstream._io.paths import is_url
from recstream._message import Changed
from recstream._problem import Problem
from recstream.errors import CorruptDataError


class Content(Protocol):
    """A file's bytes, as they are or inflated."""

    @property
    def fault(self) -> str | None:
        """What was wrong with the container, once a read has come to its end."""

    def read_at(self, offset: int, size: int) -> bytes:
        """Fewer than `size` bytes only at the end. Allocates for those that exist, no more."""

    def measure(self) -> int:
        """The size. Nothing may be read afterwards."""


class PinnedFile:
    """A file that must keep its `identity`, by default the first seen. It holds no descriptor."""

    def __init__(self, path: str, identity: Identity | None = None) -> None:
        self.path = path
        self.identity = identity

    def open(self) -> OpenFile:
        if is_url(self.path):
            from recstream._io.remote.download import Download

            return Download(self)
        descriptor = _platform.open(self.path, os.O_RDONLY | _platform.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISDIR(status.st_mode):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.path)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.ESPIPE, "Not a regular file", self.path)
            self.confirm(identity_of(status))
            return _Local(self, descriptor, status.st_size)
        except BaseException:
            os.close(descriptor)
            raise

    def confirm(self, identity: Identity) -> None:
        if self.identity is None:
            self.identity = identity
        elif identity != self.identity:
            raise changed(self.path)


def changed(path: str) -> CorruptDataError:
    reason = Changed("the file has changed since it was opened; open the dataset again")
    return CorruptDataError(Problem(reason, path))


class OpenFile(abc.ABC):
    """The `Content` of a plain file. It has no position, so a fork disturbs nothing."""

    fault = None
    path: str
    size: int

    def __enter__(self) -> OpenFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def read_at(self, offset: int, size: int) -> bytes: ...

    def measure(self) -> int:
        return self.size


class _Local(OpenFile):
    def __init__(self, source: PinnedFile, descriptor: int, size: int) -> None:
        self.path = source.path
        self.size = size
        self._source = source
        self._descriptor = descriptor

    def close(self) -> None:
        os.close(self._descriptor)

    def read_at(self, offset: int, size: int) -> bytes:
        size = min(size, self.size - offset)
        if size <= 0:
            return b""
        try:
            data = _platform.pread(self._descriptor, size, offset)
            while len(data) < size and (
                more := _platform.pread(self._descriptor, size - len(data), offset + len(data))
            ):
                data += more
            status = os.fstat(self._descriptor)
        except OSError as error:
            error.filename = self.path
            raise
        self._source.confirm(identity_of(status))
        if len(data) < size:
            raise changed(self.path)
        return data
