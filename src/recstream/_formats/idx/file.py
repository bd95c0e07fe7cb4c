"""Reads one IDX file as rows, and explains a size that disagrees with its header."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._formats.cached import cached_property
from recstream._formats.idx.header import MAGIC_SIZE, parse_magic
from recstream._formats.reading import CURE, LARGEST_INFLATED_RECORD, content_of
from recstream._formats.sniff import best_guess
from recstream._io.source import Content, OpenFile
from recstream._problem import Problem
from recstream._wording import counted
from recstream.errors import CorruptDataError

_HIGHEST_RANK = 32 if np.__version__.startswith("1.") else 64
_LARGEST_ARRAY = 2**48  # bytes; NumPy refuses much more even where another dimension is 0
_WORTH_A_READ = 8192  # reading through this many bytes costs as much as a call to skip them
_LITTLE_ENDIAN = 'its header is little-endian, and IDX is big-endian (">" to struct.pack)'


@dataclass(frozen=True)
class IDXFile:
    """The contents of a file's header. A file of rank 0 is one row."""

    path: str
    compression: str | None
    dtype: str
    dimensions: tuple[int, ...]
    # True if the header was written little-endian by mistake; `dimensions` are then corrected.
    little_endian: bool = False

    @property
    def count(self) -> int:
        return self.dimensions[0] if self.dimensions else 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dimensions[1:]

    @cached_property
    def row_size(self) -> int:
        return np.dtype(self.dtype).itemsize * math.prod(self.shape)

    @cached_property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder(">")

    @property
    def size(self) -> int:
        return self.offset(self.count)

    def offset(self, row: int) -> int:
        return MAGIC_SIZE + 4 * len(self.dimensions) + row * self.row_size

    def whole_rows(self, size: int) -> int:
        """Returns the number of complete rows in `size` bytes, regardless of the stated count."""
        if self.little_endian and np.dtype(self.dtype).itemsize > 1:
            return 0  # the byte order of the values is unknown
        if not self.row_size or not self.dimensions:
            return self.count if size == self.size else 0
        return (size - self.offset(0)) // self.row_size

    def fits_another_shape(self, size: int) -> bool:
        """Whether `size` would be correct if one dimension of a row, or the type, were changed."""
        data, item_size = size - self.offset(0), np.dtype(self.dtype).itemsize
        if size == self.size or not data or not self.count or not self.row_size:
            return False
        row_size, rest = divmod(data, self.count)
        retyped = [self.row_size // item_size * other for other in (1, 2, 4, 8)]
        resized = any(row_size % (self.row_size // side) == 0 for side in self.shape)
        return not rest and (resized or row_size in retyped)

    def block(self, content: Content, start: int, count: int) -> NDArray[Any]:
        """Returns up to `count` complete rows as stored, in a read-only array."""
        return self._as_rows(content.read_at(self.offset(start), count * self.row_size), count)

    def rows(self, content: Content, start: int, count: int) -> list[Any]:
        return self._values(self.block(content, start, count))

    def rows_at(self, file: OpenFile, rows: Sequence[int]) -> list[Any]:
        """Returns the given rows of an uncompressed file, which must contain them all."""
        if len(rows) == 1:
            return self.rows(file, rows[0], 1)
        first, size = min(rows), self.row_size
        span = max(rows) + 1 - first
        if span * size <= len(rows) * _WORTH_A_READ:
            return self._values(self.block(file, first, span)[np.subtract(rows, first)])
        top = self.offset(0)
        # Read in file order, so that an object store returns neighbours in one request.
        data = {row: file.read_at(top + row * size, size) for row in sorted(rows)}
        return self._values(self._as_rows(b"".join([data[row] for row in rows]), len(rows)))

    def _as_rows(self, data: bytes, count: int) -> NDArray[Any]:
        count = len(data) // self.row_size if self.row_size else count
        return np.ndarray((count, *self.shape), self._stored, data)

    def _values(self, block: NDArray[Any]) -> list[Any]:
        """Converts a block to record values. Each array owns its memory."""
        if not self.shape:
            return list(block.tolist())
        native = np.dtype(self.dtype)
        return [row.astype(native) for row in block]

    def problem(self, size: int, fault: str | None, then: str = CURE) -> Problem | None:
        """Returns any problem, given the content's actual size and any decompression error."""
        if not self.little_endian and not fault and size == self.size:
            return None
        if self.little_endian or (not fault and self.swapped().size == size):
            return Problem(_LITTLE_ENDIAN + "; " + then, self.path, offset=0)
        whole = self.whole_rows(size)
        says = f"its header says {counted(self.count, 'record')} of shape {self.shape}"
        if fault:
            what = fault
        elif size < self.size:
            what = f"{says}, but the file ends {counted(self.size - size, 'byte')} short of that"
        elif self.count == 0 and whole:
            what = (
                f"its header's count was left at 0, but it holds {counted(whole, 'record')}, "
                "as when a writer does not finish"
            )
        else:
            what = f"{says}, but the file has {counted(size - self.size, 'byte')} more"
        if fault and size == self.size:
            return Problem(what + "; " + then, self.path)
        record = min(whole, self.count)
        return Problem(what + "; " + then, self.path, record, self.offset(record))

    def swapped(self) -> IDXFile:
        """Returns this header with its dimensions reinterpreted as little-endian."""
        rank = len(self.dimensions)
        dimensions = struct.unpack(f"<{rank}I", struct.pack(f">{rank}I", *self.dimensions))
        return replace(self, dimensions=dimensions, little_endian=True)


def read_header(file: OpenFile) -> IDXFile:
    """Raises `CorruptDataError` if the header makes it impossible to read any row."""
    compression = best_guess(file)[1]
    content = content_of(file, compression)

    def refusal(reason: str) -> CorruptDataError:
        return CorruptDataError(Problem(reason, file.path, offset=0))

    head = content.read_at(0, MAGIC_SIZE)
    magic = parse_magic(head)
    if magic is None and len(head) == MAGIC_SIZE:
        raise refusal(
            f"it starts with {head.hex(' ')}, which is not an IDX header; restore the file"
        )
    if magic is None or len(packed := content.read_at(MAGIC_SIZE, 4 * magic.rank)) < 4 * magic.rank:
        raise refusal(f"{content.fault or 'the file ends inside its header'}; restore the file")
    if magic.rank > _HIGHEST_RANK:
        raise refusal(f"it has {magic.rank} dimensions, and NumPy holds at most {_HIGHEST_RANK}")

    header = IDXFile(file.path, compression, magic.dtype, struct.unpack(f">{magic.rank}I", packed))
    if magic.backwards:
        header = header.swapped()
    elif compression is None or header.row_size > LARGEST_INFLATED_RECORD:
        size = _size_if_at_most(content, header.swapped().size)
        if header.size != size == header.swapped().size:
            header = header.swapped()
    if compression and header.row_size > LARGEST_INFLATED_RECORD:
        raise refusal(
            f"its header claims records of shape {header.shape}, and the limit in a compressed "
            "file is 2 GiB each; if that is right, unzip it"
        )
    if math.prod(filter(None, header.shape)) > _LARGEST_ARRAY:
        raise refusal(f"its header claims records of shape {header.shape}; restore the file")
    return header


def _size_if_at_most(content: Content, limit: int) -> int | None:
    return None if content.read_at(limit, 1) else content.measure()
