"""Reads a file on a disk or in an object store."""

from __future__ import annotations

import abc
import errno
import os
import stat
from typing import Protocol

from recstream import _platform
from recstream._io import access
from recstream._io.folder import Identity
from recstream._io.local import identity_of
from recstream._io.paths import is_url
from recstream._message import Changed
from recstream._problem import Problem
from recstream.errors import CorruptDataError


class Content(Protocol):
    """A file's bytes, either as stored or decompressed."""

    @property
    def fault(self) -> str | None:
        """Describes any damage to the container. It is set once a read has reached the end."""

    def read_at(self, offset: int, size: int) -> bytes:
        """Reads `size` bytes, or fewer at the end. Allocates memory only for bytes that exist."""

    def measure(self) -> int:
        """Returns the size. Nothing may be read afterwards."""


class PinnedFile:
    """A file whose `identity` must not change. By default, that is the first identity seen.

    This object holds no descriptor.
    """

    def __init__(self, path: str, identity: Identity | None = None) -> None:
        self.path = path
        self.identity = identity
        self._access = access.current()

    def open(self) -> OpenFile:
        if is_url(self.path):
            with self._access.in_force():
                return _Remote(self)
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
            raise _changed(self.path)


def _changed(path: str) -> CorruptDataError:
    reason = Changed("the file has changed since it was opened; open the dataset again")
    return CorruptDataError(Problem(reason, path))


class OpenFile(abc.ABC):
    """The `Content` of an uncompressed file.

    It has no file position, so it is safe across a fork.
    """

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
            raise _changed(self.path)
        return data


class _Remote(OpenFile):
    def __init__(self, source: PinnedFile) -> None:
        from recstream._io.remote.downloads import STREAMS, Download
        from recstream._io.remote.store import Store

        self._store = Store(source.path)
        self._source = source
        self.path = source.path
        self.size = (source.identity or self._confirm())[0]
        self._download = Download(self._fetch, self.size, STREAMS)

    def close(self) -> None:
        self._download.close()

    def read_at(self, offset: int, size: int) -> bytes:
        return self._download.read_at(offset, size)

    def _fetch(self, start: int, stop: int) -> bytes:
        identity = None
        try:
            data, identity = self._store.get_with_identity(self.path, start, stop)
        finally:  # the data or the error counts only if the object is unchanged
            self._confirm(identity)
        if len(data) != stop - start:
            raise _changed(self.path)
        return data

    def _confirm(self, identity: Identity | None = None) -> Identity:
        if not (identity := identity or self._store.identity(self.path)):
            raise FileNotFoundError(errno.ENOENT, "No such object", self.path)
        self._source.confirm(identity)
        return identity
