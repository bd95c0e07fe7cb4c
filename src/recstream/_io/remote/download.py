"""An object that is being read."""

from __future__ import annotations

import errno

from recstream._io.folder import Identity
from recstream._io.remote.store import Store
from recstream._io.source import OpenFile, PinnedFile, changed

# A request costs as much as this many bytes. Reads that go on in order fetch more and more.
_FIRST_FETCH = 64 * 1024
_LARGEST_FETCH = 8 * 1024 * 1024


class Download(OpenFile):
    """It holds the latest stretch that was fetched, and nothing on disk."""

    def __init__(self, source: PinnedFile) -> None:
        self._store = Store(source.path)
        self._source = source
        self.path = source.path
        self.size = (source.identity or self._confirm())[0]
        self._start, self._data = 0, b""

    def close(self) -> None:
        self._data = b""

    def read_at(self, offset: int, size: int) -> bytes:
        size = min(size, self.size - offset)
        if size <= 0:
            return b""
        end = self._start + len(self._data)
        if not self._start <= offset <= end - size:
            in_order = self._start <= offset <= end + len(self._data)
            ahead = min(4 * len(self._data), _LARGEST_FETCH) if in_order else 0
            self._fetch(offset, min(max(size, ahead, _FIRST_FETCH), self.size - offset))
        return self._data[offset - self._start : offset - self._start + size]

    def _fetch(self, offset: int, size: int) -> None:
        self._data = b""
        try:
            data = self._store.get(self.path, offset, offset + size)
        finally:  # what came, or failed to, counts only if it was of the same object
            self._confirm()
        if len(data) != size:
            raise changed(self.path)
        self._start, self._data = offset, data

    def _confirm(self) -> Identity:
        entry = self._store.entry(self.path)
        if isinstance(entry, bool):
            raise FileNotFoundError(errno.ENOENT, "No such object", self.path)
        self._source.confirm(entry)
        return entry
