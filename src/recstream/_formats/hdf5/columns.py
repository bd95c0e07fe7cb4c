"""Gathers one column into chunks, and writes its dataset."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from recstream._core.buffers import copy_from
from recstream._core.rows import Cells
from recstream._fields.base import Column
from recstream._formats.hdf5 import structures
from recstream._formats.hdf5.chunk_index import ChunkIndex
from recstream._formats.hdf5.structures import (
    HEAP_HEAD,
    REFERENCE,
    SMALLEST_COLLECTION,
    HeaderMessage,
)
from recstream._io.sink import Buffer, Copy, Sink


@dataclass(frozen=True)
class Piece:
    """A full chunk or heap collection that is waiting to be written."""

    row: int  # the row that filled it
    size: int
    write: Callable[..., None]  # its arguments are the parts that `compress` returns, if any
    compress: Callable[[], list[bytes]] | None = None


class Chunks:
    """Chunks of whole rows, of about `chunk_size` bytes."""

    def __init__(
        self,
        sink: Sink,
        datatype: bytes,
        element_size: int,
        shape: tuple[int, ...],
        chunk_size: int,
    ) -> None:
        self.element_size = element_size
        self.row_size = element_size * math.prod(shape)
        self._sink = sink
        self._datatype = datatype
        self._shape = shape
        self._chunk_rows = max(1, chunk_size // max(1, self.row_size))
        self._index = ChunkIndex(sink, 1 + len(shape))
        self._chunk: bytearray | None = None
        self._filled = 0
        self._taken = 0  # total bytes
        self._written_rows = 0

    def gather(self, size: int, copy: Copy, skip: int = 0) -> Iterator[tuple[int, bytearray]]:
        """Copies bytes from `skip` up to `size`. Yields the rows so far with each full chunk."""
        while skip < size:
            chunk = self._chunk = self._chunk or bytearray(self._chunk_rows * self.row_size)
            count = min(size - skip, len(chunk) - self._filled)
            copy(memoryview(chunk)[self._filled : self._filled + count], skip)
            skip += count
            self._taken += count
            self._filled = (self._filled + count) % len(chunk)
            if not self._filled:
                self._chunk = None
                yield self._taken // self.row_size, chunk

    def pass_on(self, cells: Cells) -> Iterator[Piece]:
        """Passes cells that complete a chunk straight to the sink, and gathers only the rest."""
        skip, chunk_size = 0, self._chunk_rows * self.row_size
        while 0 < (count := chunk_size - self._filled) <= cells.size - skip:
            start = memoryview(self._chunk or b"")[: self._filled]
            self._chunk, self._filled = None, 0
            self._taken += count
            write = partial(self._write_through, start, cells, skip, count)
            yield Piece(self._taken // self.row_size, chunk_size, write)
            skip += count
        next(self.gather(cells.size, cells.copy, skip), None)

    def save(self) -> list[Any]:
        begun = memoryview(self._chunk or b"")[: self._filled]
        return [self._taken, self._written_rows, begun, self._index.save()]

    def restore(self, saved: list[Any]) -> None:
        taken, self._written_rows, begun, index = saved
        next(self.gather(len(begun), partial(copy_from, begun)), None)
        self._taken = taken
        self._index.restore(index)

    def rest(self) -> bytearray | None:
        """The last chunk. It is padded with zeros, unless it is also the first."""
        chunk, self._chunk = self._chunk, None
        if chunk and self._taken == self._filled:
            self._chunk_rows = self._filled // self.row_size
            del chunk[self._filled :]
        return chunk

    def write_chunk(self, *parts: Buffer) -> None:
        address = self._sink.size
        for part in parts:
            self._sink.write(part)
        self._add_to_index(address)

    def header(self, rows: int, compressed: bool, attributes: list[HeaderMessage]) -> bytes:
        shape = (rows, *self._shape)
        if not self._written_rows:
            return structures.dataset(
                self._datatype, shape, [structures.unallocated(), *attributes]
            )
        index = self._index.finish(self._written_rows)
        layout = structures.chunked(index, (self._chunk_rows, *self._shape), self.element_size)
        filters = [structures.deflated(self.element_size)] if compressed else []
        return structures.dataset(self._datatype, shape, [*filters, layout, *attributes])

    def _write_through(self, start: memoryview, cells: Cells, skip: int, count: int) -> None:
        address = self._sink.size
        self._sink.write(start)
        self._sink.write_cells(cells, skip, count)
        self._add_to_index(address)

    def _add_to_index(self, address: int) -> None:
        self._index.add((self._written_rows, self._sink.size - address, address))
        self._written_rows += self._chunk_rows


class Fixed:
    """A column of numbers with a fixed shape, stored directly in the chunks."""

    def __init__(self, sink: Sink, column: Column, chunk_size: int, compressed: bool) -> None:
        dtype = np.dtype(column.dtype)
        datatype = structures.number_type(dtype)
        self._chunks = Chunks(sink, datatype, dtype.itemsize, column.fixed_shape, chunk_size)
        self._compressed = compressed

    def take(self, cells: Cells) -> Iterator[Piece]:
        if self._compressed:
            return starmap(self._piece, self._chunks.gather(cells.size, cells.copy))
        return self._chunks.pass_on(cells)

    def save(self) -> list[Any]:
        return self._chunks.save()

    def restore(self, saved: list[Any]) -> None:
        self._chunks.restore(saved)

    def rest(self) -> Iterator[Piece]:
        if chunk := self._chunks.rest():
            yield self._piece(0, chunk)

    def header(self, rows: int, attributes: list[HeaderMessage]) -> bytes:
        return self._chunks.header(rows, self._compressed, attributes)

    def _piece(self, row: int, chunk: bytearray) -> Piece:
        if not self._compressed:
            return Piece(row, len(chunk), partial(self._chunks.write_chunk, chunk))
        compress = partial(_compress, self._chunks.element_size, chunk)
        return Piece(row, len(chunk), self._chunks.write_chunk, compress)


class Variable:
    """A column of blobs or ragged numbers, stored in heap collections that the chunks refer to."""

    def __init__(self, sink: Sink, column: Column, chunk_size: int) -> None:
        blobs = column.dtype in ("bytes", "str")
        dtype = np.dtype("uint8" if blobs else column.dtype)
        text = column.dtype == "str"
        datatype = structures.text_type() if text else structures.ragged_type(dtype)
        shape = column.fixed_shape if blobs else ()
        self._chunks = Chunks(sink, datatype, REFERENCE.itemsize, shape, chunk_size // 2)
        self._sink = sink
        self._unit = dtype.itemsize
        self._items_in_row = math.prod(shape)
        # Reading one item loads its whole collection, so collections are smaller than chunks. Each
        # item takes at least 16 bytes, so they also stay far below the limit of 65,535 items.
        self._collection_size = max(chunk_size // 4, SMALLEST_COLLECTION)
        self._collection, self._sizes = bytearray(HEAP_HEAD), bytearray()
        self._items = 0

    def take(self, cells: Cells) -> Iterator[Piece]:
        item = 0
        while item < cells.item_count:
            item = cells.add_to_heap(item, self._collection, self._sizes, self._collection_size)
            if len(self._collection) >= self._collection_size:
                yield self._seal(row=(self._items + item - 1) // self._items_in_row + 1)
        self._items += item

    def save(self) -> list[Any]:
        return [self._items, self._collection, self._sizes, self._chunks.save()]

    def restore(self, saved: list[Any]) -> None:
        self._items, collection, sizes, chunks = saved
        self._collection, self._sizes = bytearray(collection), bytearray(sizes)
        self._chunks.restore(chunks)

    def rest(self) -> Iterator[Piece]:
        if self._sizes:
            yield self._seal(row=0)

    def header(self, rows: int, attributes: list[HeaderMessage]) -> bytes:
        if chunk := self._chunks.rest():
            self._chunks.write_chunk(chunk)
        return self._chunks.header(rows, compressed=False, attributes=attributes)

    def _seal(self, row: int) -> Piece:
        collection, sizes = self._collection, self._sizes
        self._collection, self._sizes = bytearray(HEAP_HEAD), bytearray()
        structures.seal_collection(collection)
        return Piece(row, len(collection), partial(self._write_collection, collection, sizes))

    def _write_collection(self, collection: bytearray, sizes: bytearray) -> None:
        lengths = np.frombuffer(sizes, "<u4") // self._unit
        references = structures.references(self._sink.size, lengths)
        self._sink.write(collection)
        for _, chunk in self._chunks.gather(len(references), partial(copy_from, references)):
            self._chunks.write_chunk(chunk)


def _compress(element_size: int, chunk: bytearray) -> list[bytes]:
    from recstream._io.deflate import PIECE_SIZE, zlib_stream

    planes = np.frombuffer(chunk, np.uint8).reshape(-1, element_size).T  # HDF5's shuffle
    if len(chunk) <= PIECE_SIZE:
        return zlib_stream([planes.ravel().data])
    # This is one large row. Compress it in pieces, to avoid another full copy.
    starts = range(0, planes.shape[1], PIECE_SIZE)
    return zlib_stream(
        plane[at : at + PIECE_SIZE].ravel().data for plane in planes for at in starts
    )
