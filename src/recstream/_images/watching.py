"""The less common checks for an image file that changes while it is being read."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recstream._failures import BadValue
from recstream._images.job import Job

if TYPE_CHECKING:
    from PIL.Image import Image

_COMPARED_AT_ONCE = 1 << 16
CHANGED = "the file changed while it was read; let whatever writes it finish first"


class WatchedPath:
    """An image's path, with a callback for the worker that reads it.

    `after_read` is called after every read, even a failed one. A converter uses it to stop the run
    if the file has changed since it was inspected.
    """

    def __init__(self, path: str | os.PathLike[str], after_read: Callable[[], object]) -> None:
        self._path = os.fspath(path)
        self.after_read = after_read

    def __fspath__(self) -> str:
        return self._path


@contextmanager
def unchanged_under(image: Image) -> Iterator[None]:
    """Raises `BadValue` if the file that Pillow opened by path changes during the block."""
    file = getattr(image, "fp", None)  # undocumented; without it, there is no check
    if not getattr(image, "filename", None) or type(file) is not io.BufferedReader or file.closed:
        yield
        return
    descriptor = os.dup(file.fileno())  # loading closes the original descriptor
    try:
        before = os.fstat(descriptor)
        yield
        now = os.fstat(descriptor)
        if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise BadValue(CHANGED)
    finally:
        os.close(descriptor)


def still_holds(descriptor: int, data: bytes, job: Job) -> bool:
    job.hold(2 * _COMPARED_AT_ONCE)
    os.lseek(descriptor, 0, os.SEEK_SET)
    offset = 0
    while offset < len(data):
        piece = os.read(descriptor, _COMPARED_AT_ONCE)
        if not piece or not data.startswith(piece, offset):
            return False
        offset += len(piece)
    return True
