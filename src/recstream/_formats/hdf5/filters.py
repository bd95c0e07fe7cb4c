"""Decodes h5py's built-in filters, and caches recent chunks for the whole process."""

from __future__ import annotations

import threading
import weakref
from collections import deque

from isal import igzip_lib

from recstream import _platform
from recstream._core.filters import fletcher32, lzf_decompressed
from recstream._core.opened import Declined
from recstream._formats.hdf5.protocol import CACHE_SIZE

BEST_RATIO = 1100  # the best compression ratio that deflate can reach

_DEFLATE, _SHUFFLE, _FLETCHER, _LZF = 1, 2, 3, 32000
# The filter orders that h5py and netCDF use. The checksum covers the output of earlier filters.
_ORDERS = (
    (_SHUFFLE, _DEFLATE, _FLETCHER),
    (_SHUFFLE, _LZF, _FLETCHER),
    (_FLETCHER, _SHUFFLE, _DEFLATE),
    (_FLETCHER, _SHUFFLE, _LZF),
)
_CHECKSUM = 4  # bytes
_UPKEEP = 512  # bytes of overhead for each cached chunk

Filters = tuple[tuple[int, tuple[int, ...]], ...]
Chunk = tuple[bytes, bool]  # the data, and whether it is still shuffled


def can_undo(filters: Filters) -> bool:
    """Excludes a lone shuffle, since edge chunks may be unfiltered with no way to detect it."""
    numbers = [number for number, _ in filters]
    known = any(numbers == [each for each in order if each in numbers] for order in _ORDERS)
    return known and numbers != [_SHUFFLE]


class Chunks:
    """One dataset's decoded chunks. `Tiles` checks `held` first, and removes finished chunks."""

    def __init__(self, filters: Filters, size: int, item_size: int) -> None:
        self.held: dict[int, Chunk] = {}
        self._filters, self._size, self._item_size = filters, size, item_size

    def decoded(self, stored: bytes, mask: int) -> Chunk:
        """Decodes a chunk, or raises `Declined`. `mask` has a bit for each skipped filter.

        Where possible the shuffle is left to `Tiles`, which undoes it only for the rows that it
        needs.
        """
        applied = [each for n, each in enumerate(self._filters) if not mask >> n & 1]
        data = stored
        while applied:
            number, settings = applied.pop()
            size = self._size + _CHECKSUM * any(each == _FLETCHER for each, _ in applied)
            if number == _FLETCHER:
                data = _checked(data)
            elif number != _SHUFFLE:
                data = _expanded(number, data, size)
            elif settings != (self._item_size,):
                raise Declined
            elif applied:
                data = _unshuffled(data, self._item_size)
            else:
                return data, self._item_size > 1
        return data, False

    def keep(self, number: int, chunk: Chunk) -> None:
        """Caches a chunk, evicting the oldest chunks of any dataset to make room."""
        global _kept_size
        with _lock:
            self.held[number] = chunk
            _kept.append((weakref.ref(self), number, self._size + _UPKEEP))
            _kept_size += self._size + _UPKEEP
            while _kept_size > CACHE_SIZE and len(_kept) > 1:
                reference, number, size = _kept.popleft()
                _kept_size -= size
                if owner := reference():
                    owner.held.pop(number, None)


def _checked(data: bytes) -> bytes:
    size = len(data) - _CHECKSUM
    if size < 0 or fletcher32(data, size) != int.from_bytes(data[size:], "little"):
        raise Declined
    return data[:size]


def _expanded(number: int, data: bytes, size: int) -> bytes:
    if number == _LZF:
        if (expanded := lzf_decompressed(data, size)) is None:
            raise Declined
        return expanded
    stream = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    try:
        inflated = stream.decompress(data, size + 1)
    except igzip_lib.IsalError:  # type: ignore[misc]  # its stub is wrong
        raise Declined from None
    if len(inflated) != size or not stream.eof:
        raise Declined
    return inflated


def _unshuffled(data: bytes, item_size: int) -> bytes:
    """Bytes after the last whole item stay as they are."""
    count, items = len(data) // item_size, bytearray(data)
    for plane in range(item_size):
        items[plane : count * item_size : item_size] = data[plane * count : (plane + 1) * count]
    return bytes(items)


_lock = threading.Lock()  # guards the next two; looking up a cached chunk takes no lock
_kept: deque[tuple[weakref.ref[Chunks], int, int]] = deque()
_kept_size = 0


def _renew_lock() -> None:
    global _lock, _kept_size
    _lock, _kept_size = threading.Lock(), sum(size for _, _, size in _kept)


_platform.after_fork(_renew_lock)
