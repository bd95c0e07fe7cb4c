"""Lets a format change bytes that it has written, where the output accepts bytes only in order."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from recstream._failures import naming
from recstream._io.folder import File
from recstream._message import spelled

PASS_A_SPOOL = spelled("pass {spool_dir}, a local folder with room for one shard")
_READ_SIZE = 512 * 1024


class Spooled(File):
    """A file that is built in `spool_dir`, and that `sync` copies to the result of `create()`.

    The local file has no name, so a crash leaves nothing behind.
    """

    def __init__(self, create: Callable[[], File], spool_dir: str) -> None:
        import tempfile  # slow to import, and most writers need none

        self._create = create
        self._spool_dir = spool_dir
        self._size = 0
        with naming(self._spool_dir):
            self._spool = tempfile.TemporaryFile(dir=spool_dir)  # noqa: SIM115

    def write(self, data: memoryview) -> None:
        self.write_at(self._size, data)
        self._size += len(data)

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        with naming(self._spool_dir):
            self._spool.seek(offset)
            self._spool.write(data)

    def sync(self) -> None:
        with contextlib.closing(self._create()) as file:
            for offset in range(0, self._size, _READ_SIZE):
                with naming(self._spool_dir):
                    self._spool.seek(offset)
                    data = self._spool.read(_READ_SIZE)
                file.write(memoryview(data))
            file.sync()
            self.suspect = file.suspect

    def close(self) -> None:
        self._spool.close()
