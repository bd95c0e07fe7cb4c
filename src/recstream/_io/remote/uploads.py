"""Uploads files to an object store, where each file appears complete or not at all."""

from __future__ import annotations

import errno

from recstream._core.crc import crc32c
from recstream._io.folder import MOST_CHUNKS, File
from recstream._io.remote.failures import anothers
from recstream._io.remote.store import Store
from recstream._io.remote.transfers import Streams, Transfer
from recstream._message import reword, spelled


class Upload(File):
    """Uploads a file in chunks of exactly `chunk_size`, because some stores need equal chunks.

    An `exclusive` upload never replaces another writer's object.
    """

    def __init__(
        self, store: Store, url: str, chunk_size: int, streams: Streams, exclusive: bool = False
    ) -> None:
        self._store = store
        self._url = url
        self._chunk_size = chunk_size
        self._size = self._crc = 0
        with store.calling(url) as driver:
            self._transfer: Transfer | None = driver.upload(url, chunk_size, streams, exclusive)

    def write(self, data: memoryview) -> None:
        assert self._transfer is not None
        if self._size + len(data) > (most := MOST_CHUNKS * self._chunk_size):
            problem = f"A shard is over {most / 1e9:,.0f} GB, this writer's upload limit"
            error = OSError(errno.EMSGSIZE, problem, self._url)
            reword(error, problem + spelled("; pass {shard_size}, and start again"))
            raise error
        self._crc = crc32c(data, self._crc)
        while data:
            piece = data[: self._chunk_size - self._size % self._chunk_size]
            try:
                with self._store.calling(self._url):
                    self._transfer.write(piece)
            except FileExistsError:  # GCS reports the conflict when the upload begins
                raise anothers(self._url) from None
            self._size += len(piece)
            data = data[len(piece) :]

    def sync(self) -> None:
        assert self._transfer is not None
        try:
            with self._store.calling(self._url):
                self._transfer.finish()
        except (FileExistsError, FileNotFoundError) as error:
            # If a response was lost, the retry fails because the first request has already
            # succeeded.
            if not self._is_there():
                raise anothers(self._url) if isinstance(error, FileExistsError) else error from None
            self.close()
        self._transfer = None
        if not self._has_its_size():
            problem = f"The store accepted {self._size:,} bytes but does not have them; check it"
            raise OSError(errno.EIO, problem, self._url)

    def close(self) -> None:
        """Aborts the upload, unless it was synced."""
        transfer, self._transfer = self._transfer, None
        if transfer is not None:
            with self._store.calling(self._url):
                transfer.abandon()

    def _has_its_size(self) -> bool:
        identity = self._store.identity(self._url)
        return identity is not None and identity[0] == self._size

    def _is_there(self) -> bool:
        if not self._has_its_size():
            return False
        crc = 0
        for start in range(0, self._size, self._chunk_size):
            stop = min(start + self._chunk_size, self._size)
            crc = crc32c(self._store.get(self._url, start, stop), crc)
        return crc == self._crc
