"""Reads chosen rows of a stored array.

It avoids a memory map, because the pages that it touched would count as the process's memory.
"""

from __future__ import annotations

import math
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from recstream._platform import pread
from recstream.convert._arrays.npy import Npy, cut_short
from recstream.convert._engine import Indexes

BLOCK_SIZE = 4 * 1024 * 1024  # the maximum bytes in one read, unless a single row is larger
_CALL_COST = 4096  # reading this many extra bytes costs about as much as another system call
_MOST_INDEXES = 16384  # the maximum number of offsets in memory at once


class Rows(Protocol):
    def take(self, indexes: Indexes) -> NDArray[Any]:
        """Returns the rows at `indexes`. Their total size should not exceed `BLOCK_SIZE`."""


def row_size(array: Npy) -> int:
    return math.prod(array.shape[1:]) * array.dtype.itemsize


@dataclass(frozen=True)
class Seekable:
    """Reads values stored at `offset` in `file`, or in the array's own file if `file` is None.

    In Fortran order a row is spread over the whole file, so only neighbouring rows are cheap to
    read together.
    """

    array: Npy
    offset: int
    fortran: bool
    file: IO[bytes] | None = None

    def take(self, indexes: Indexes) -> NDArray[Any]:
        with nullcontext(self.file) if self.file else self.array.path.open("rb") as file:
            taken = self._columns if self.fortran else self._rows
            return taken(file.fileno(), indexes)

    def _rows(self, descriptor: int, indexes: Indexes) -> NDArray[Any]:
        size, first = row_size(self.array), int(indexes.min())
        span = (int(indexes.max()) + 1 - first) * size
        if span <= min(BLOCK_SIZE, len(indexes) * (size + _CALL_COST)):
            data = self._read(descriptor, np.array([first * size]), span)
            return _shaped(self.array, data)[indexes - first]
        return _shaped(self.array, self._read(descriptor, indexes * size, size))

    def _columns(self, descriptor: int, indexes: Indexes) -> NDArray[Any]:
        array, size = self.array, self.array.dtype.itemsize
        rows = np.empty((len(indexes), *array.shape[1:]), array.dtype)
        columns = np.arange(math.prod(array.shape[1:])) * array.shape[0]
        blocks = (indexes - indexes.min()) // _block_rows(array)
        for block in np.unique(blocks):
            chosen = blocks == block
            first, last = int(indexes[chosen].min()), int(indexes[chosen].max())
            data = self._read(descriptor, (columns + first) * size, (last + 1 - first) * size)
            values = np.frombuffer(data, array.dtype).reshape((-1, *array.shape[1:]), order="F")
            rows[chosen] = values[indexes[chosen] - first]
        return rows

    def _read(self, descriptor: int, starts: Indexes, size: int) -> bytearray:
        data = bytearray()
        for first in range(0, len(starts), _MOST_INDEXES):
            for start in (starts[first : first + _MOST_INDEXES] + self.offset).tolist():
                data += pread(descriptor, size, start)
        if len(data) < len(starts) * size:
            raise cut_short(self.array.place)
        return data


class Streamed:
    """Reads a compressed array in C order. Indexes must ascend; going back restarts the stream."""

    _block: NDArray[Any]  # the rows from `_start` on

    def __init__(self, array: Npy) -> None:
        self._array = array
        self._rewind()

    def take(self, indexes: Indexes) -> NDArray[Any]:
        if indexes[0] < self._start:
            self._rewind()
        taken = []
        while len(indexes):
            if held := int(np.searchsorted(indexes, self._start + len(self._block))):
                taken.append(self._block[indexes[:held] - self._start])
                indexes = indexes[held:]
            else:
                self._start += len(self._block)
                self._block = _shaped(self._array, next(self._pieces))
        return np.concatenate(taken)

    def close(self) -> None:
        self._pieces.close()

    def _rewind(self) -> None:
        # The pieces are small, because one is in memory for each array of an .npz.
        rows = max(1, _block_rows(self._array) // 64)
        self._pieces = self._array.pieces(rows * row_size(self._array))
        self._start, self._block = 0, _shaped(self._array, b"")


def unzipped(array: Npy, scratch: IO[bytes]) -> Seekable:
    """Appends the array's uncompressed values to `scratch`, and returns a reader for them."""
    offset = scratch.tell()
    with closing(array.pieces(BLOCK_SIZE)) as pieces:
        scratch.writelines(pieces)
    scratch.flush()
    return Seekable(array, offset, array.fortran, scratch)


def _block_rows(array: Npy) -> int:
    return max(1, BLOCK_SIZE // row_size(array))


def _shaped(array: Npy, data: bytes | bytearray) -> NDArray[Any]:
    return np.frombuffer(data, array.dtype).reshape(-1, *array.shape[1:])
