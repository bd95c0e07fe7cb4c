"""Reads an image's file, and refuses it if it changes meanwhile."""

from __future__ import annotations

import io
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recstream._failures import BadValue
from recstream._images import formats
from recstream._images.job import Job

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_FILE_SIZE = (1 << 31) - 1
_SMALL_FILE = 1 << 20  # read at once, without a look at its first bytes
_COARSEST_CLOCK = 2  # seconds, of a file system's timestamps
_COMPARED_AT_ONCE = 1 << 16
_CHANGED = "the file changed while it was read; let whatever writes it finish first"


class WatchedPath:
    """An image's path. The pool calls `after_read` after each read, even one that fails.

    A converter stops the run from there if the file is no longer the one that it has looked at.
    """

    def __init__(self, path: str | os.PathLike[str], after_read: Callable[[], object]) -> None:
        self._path = os.fspath(path)
        self.after_read = after_read

    def __fspath__(self) -> str:
        return self._path


def read(descriptor: int, job: Job) -> bytes:
    """Raises `BadValue` or `OSError`."""
    status = os.fstat(descriptor)
    size = status.st_size
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise BadValue(f"the path is {kind}; give an image file, or its bytes")
    if size > _SMALL_FILE:
        formats.identify(os.read(descriptor, formats.PREFIX_SIZE))
        if size > _MAX_FILE_SIZE:
            raise BadValue(f"the file has {size:,} bytes, over the limit of 2 GiB; cut it up")
        os.lseek(descriptor, 0, os.SEEK_SET)
    # A change that closely follows another may leave the timestamp as it was.
    is_fresh = abs(time.time() - status.st_mtime) < _COARSEST_CLOCK
    job.hold(size + is_fresh * 2 * _COMPARED_AT_ONCE)
    data = os.read(descriptor, size)
    while len(data) < size and (more := os.read(descriptor, size - len(data))):
        data += more
    if len(data) < size or (is_fresh and not _still_holds(descriptor, data)):
        raise BadValue(_CHANGED)
    _confirm(descriptor, status)
    return data


@contextmanager
def unchanged_under(image: Image) -> Iterator[None]:
    """For loading a PIL image that Pillow has opened by its path."""
    file = getattr(image, "fp", None)  # undocumented; without it, there is no check
    if not getattr(image, "filename", None) or type(file) is not io.BufferedReader or file.closed:
        yield
        return
    descriptor = os.dup(file.fileno())  # since loading closes the file
    try:
        status = os.fstat(descriptor)
        yield
        _confirm(descriptor, status)
    finally:
        os.close(descriptor)


def _confirm(descriptor: int, before: os.stat_result) -> None:
    now = os.fstat(descriptor)
    if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
        raise BadValue(_CHANGED)


def _still_holds(descriptor: int, data: bytes) -> bool:
    os.lseek(descriptor, 0, os.SEEK_SET)
    offset = 0
    while offset < len(data):
        piece = os.read(descriptor, _COMPARED_AT_ONCE)
        if not piece or not data.startswith(piece, offset):
            return False
        offset += len(piece)
    return True
