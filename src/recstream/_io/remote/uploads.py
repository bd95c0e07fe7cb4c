"""Files on their way into a store, where each appears whole or not at all."""

from __future__ import annotations

import contextlib
import errno
from typing import Any

from recstream._io.folder import MOST_CHUNKS, File
from recstream._io.remote.store import Store
from recstream._message import reword, spelled


class Upload(File):
    """Streams in chunks of exactly `chunk_size`, since some stores need them to be equal."""

    def __init__(self, store: Store, url: str, chunk_size: int) -> None:
        self._store = store
        self._url = url
        self._chunk_size = chunk_size
        self._size = 0
        with store.calling(url) as system:
            self._file: Any = system.open(url, "wb", block_size=chunk_size)

    def write(self, data: memoryview) -> None:
        if self._size + len(data) > (most := MOST_CHUNKS * self._chunk_size):
            problem = f"A shard is over {most / 1e9:,.0f} GB, the most that this writer can upload"
            error = OSError(errno.EMSGSIZE, problem, self._url)
            reword(error, problem + spelled("; pass {shard_size}, and start again"))
            raise error
        while data:
            piece = data[: self._chunk_size - self._size % self._chunk_size]
            with self._store.calling(self._url):
                self._file.write(piece)
            self._size += len(piece)
            data = data[len(piece) :]

    def sync(self) -> None:
        with self._store.calling(self._url):
            self._file.close()
        self._file = None
        entry = self._store.entry(self._url)
        if isinstance(entry, bool) or entry[0] != self._size:
            problem = f"The store took {self._size:,} bytes, and does not have them; check it"
            raise OSError(errno.EIO, problem, self._url)

    def close(self) -> None:
        """Abandons what was not synced."""
        file, self._file = self._file, None
        if file is not None:
            # Collecting an open file would complete its upload, and `discard` leaves it open.
            # fsspec's own files let `closed` be set, though that is undocumented.
            with contextlib.suppress(AttributeError):
                file.closed = True
            with self._store.calling(self._url):
                file.discard()
