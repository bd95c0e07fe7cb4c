"""A file in an archive."""

from __future__ import annotations

import errno
import io
import os
from pathlib import Path
from typing import IO

from recstream._failures import BadValue
from recstream._images.job import Job
from recstream._images.packed import PackedFile
from recstream.convert._files.archive import LARGEST_MEMBER, Archive
from recstream.convert._files.span import Span

_BUFFER = 1 << 16


class Member(PackedFile):
    """A file in an archive, with the parts of `Path` that converters use. Its content is cached."""

    __slots__ = ("_archive", "_number", "_path", "held")

    def __init__(self, archive: Archive, name: bytes, path: str) -> None:
        self._archive, self._number, self._path = archive, archive.find(name), path
        self.held = b""

    def __fspath__(self) -> str:
        return self._path

    __str__ = __fspath__

    @property
    def name(self) -> str:
        return os.path.basename(self._path)

    @property
    def suffix(self) -> str:
        return os.path.splitext(self._path)[1]

    @property
    def parent(self) -> Path:
        return Path(self._path).parent

    @property
    def size(self) -> int:
        if self._number is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self._path)
        return self._archive.sizes[self._number]

    def is_file(self) -> bool:
        return self._number is not None

    def load_if_streamed(self) -> None:
        """Reads a compressed tar's member now. Call it from the thread that reads them in order."""
        number = self._number
        if number is not None and self._archive.is_in_the_stream(number):
            self.held = self._archive.read(number) if self.size <= LARGEST_MEMBER else b""

    def read(self, job: Job, is_image: bool) -> bytes:
        if (size := self.size) > LARGEST_MEMBER:
            raise BadValue(f"the file has {size:,} bytes, over the limit of 2 GiB; split it up")
        job.hold(size)
        if not self.held:
            assert self._number is not None
            self.held = self._archive.read(self._number)
        return self.held

    def read_bytes(self) -> bytes:
        try:
            return self.read(Job(), False)
        except BadValue as problem:
            raise OSError(errno.EBADMSG, problem.reason, self._path) from None

    def open(self, mode: str = "rb") -> IO[bytes]:
        if self.held or not self.size or self._number is None:
            return io.BytesIO(self.held)
        return io.BufferedReader(Span(self._archive.reader(self._number), self.size), _BUFFER)
