"""Reads chosen rows of a stored array.

Not through a memory map, whose touched pages would count as the process's own.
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

BLOCK_SIZE = 4 * 1024 * 1024  # the most to read at once, unless one row is more
_CALL_COST = 4096  # bytes that are as quick to read through as to pass over with another call
_MOST_INDEXES = 16384  # in memory at once


class Rows(Protocol):
    def take(self, indexes: Indexes) -> NDArray[Any]:
        """Those rows, which together should be no larger than a block."""


def row_size(array: Npy) -> int:
    return math.prod(array.shape[1:]) * array.dtype.itemsize


@dataclass(frozen=True)
class Seekable:
    """Values that lie at `offset` in `file` or, without one, in the array's own file.

    In Fortran order a row is spread over the whole file, so only neighbouring rows are cheap.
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
    """A compressed array in C order. Indexes must ascend, and going back starts it again."""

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
        # Small pieces, since each array of an .npz holds one.
        rows = max(1, _block_rows(self._array) // 64)
        self._pieces = self._array.pieces(rows * row_size(self._array))
        self._start, self._block = 0, _shaped(self._array, b"")


def unzipped(array: Npy, scratch: IO[bytes]) -> Seekable:
    """Appends its values to `scratch`, as they lie."""
    offset = scratch.tell()
    with closing(array.pieces(BLOCK_SIZE)) as pieces:
        scratch.writelines(pieces)
    scratch.flush()
    return Seekable(array, offset, array.fortran, scratch)


def _block_rows(array: Npy) -> int:
    return max(1, BLOCK_SIZE // row_size(array))


def _shaped(array: Npy, data: bytes | bytearray) -> NDArray[Any]:
    return np.frombuffer(data, array.dtype).reshape(-1, *array.shape[1:])
