"""Writes one HDF5 file from front to back.

The HDF5 library is not used. It needs to seek, and can crash after a failed write. It also has one
lock for the whole process, which a caller that reads HDF5 may hold while waiting for the writer.
"""

from __future__ import annotations

import heapq
import json
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from recstream._commit.manifest import DATA
from recstream._core.block import Block
from recstream._core.rows import Cells, RowEncoder
from recstream._fields.base import Column
from recstream._formats.hdf5 import structures
from recstream._formats.hdf5.attributes import CLASSES, METADATA, ROW_SHAPE, SCHEMA
from recstream._formats.hdf5.columns import Fixed, Piece, Variable
from recstream._formats.hdf5.joined import as_stored
from recstream._formats.hdf5.structures import HeaderMessage
from recstream._formats.writing import NewShard
from recstream._io.json_text import pieces
from recstream._io.sink import Staged
from recstream._pipeline.task import Task

# Several chunks fit in h5py's 1 MiB cache. Each column has one chunk open, so a schema with many
# columns gets smaller chunks.
_CHUNK_SIZE = 256 * 1024
_ALL_CHUNKS_SIZE = 4 * 1024 * 1024


class HDF5Shard:
    def __init__(self, shard: NewShard) -> None:
        self._shard = shard
        self._sink = shard.sink(DATA, shard.buffer_size)
        self._stored = as_stored(shard.columns)
        self._columns = [self._open(column) for column in self._stored]
        self._rows = 0
        self._pending: deque[tuple[Piece, Task[list[bytes]] | None]] = deque()
        self._pending_size = 0
        self._most_pending = shard.window * _CHUNK_SIZE
        if shard.is_resumed:
            self._rows, columns = shard.saved
            for column, saved in zip(self._columns, columns, strict=True):
                column.restore(saved)
        else:
            self._sink.provisional[0] = bytes(structures.SUPERBLOCK_SIZE)
            self._sink.write(self._sink.provisional[0])

    def append(self, block: Block, start: int, stop: int) -> None:
        encoder = self._shard.encoder
        assert isinstance(encoder, RowEncoder)
        pieces = [
            column.take(Cells(block, start, stop, cell))
            for cell, column in zip(encoder.places, self._columns, strict=True)
        ]
        # Order by row, so that the file's layout does not depend on where blocks end.
        self._enqueue(heapq.merge(*pieces, key=lambda piece: piece.row))
        self._rows += stop - start
        # The memory budget allows the sink to hold on to one block of the usual size.
        self._sink.let_go(but=block if block.capacity <= 1.25 * self._shard.buffer_size else None)

    def save(self) -> list[Any]:
        self._write_pending()
        return [self._rows, [column.save() for column in self._columns]]

    def finish(self) -> dict[str, Staged]:
        self._enqueue(piece for column in self._columns for piece in column.rest())
        self._write_pending()
        tree: dict[str, Any] = {}
        for declared, column in zip(self._stored, self._columns, strict=True):
            *groups, name = declared.key.split("/")
            members = tree
            for group in groups:
                members = members.setdefault(group, {})
            attributes = self._put_column_attributes(declared)
            members[name] = self._put(column.header(self._rows, attributes))
        root = self._put_group(tree, self._put_file_attributes())
        superblock = structures.superblock(root, self._sink.size)
        self._sink.patch(0, bytes(len(superblock)), superblock)
        return {DATA: self._sink.finish()}

    def _open(self, column: Column) -> Fixed | Variable:
        chunk_size = min(_CHUNK_SIZE, _ALL_CHUNKS_SIZE // len(self._stored))
        if column.varies:
            return Variable(self._sink, column, chunk_size)
        return Fixed(self._sink, column, chunk_size, bool(self._shard.layout.compression))

    def _enqueue(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            task = Task(self._shard.pool, piece.compress) if piece.compress else None
            self._pending.append((piece, task))
            self._pending_size += piece.size
            while self._pending and self._oldest_is_due():
                self._write_oldest()

    def _oldest_is_due(self) -> bool:
        task = self._pending[0][1]
        return task is None or task.done or self._pending_size >= self._most_pending

    def _write_pending(self) -> None:
        while self._pending:
            self._write_oldest()

    def _write_oldest(self) -> None:
        piece, task = self._pending.popleft()
        self._pending_size -= piece.size
        piece.write(*task.result() if task else ())

    def _put_file_attributes(self) -> list[HeaderMessage]:
        schema = self._shard.schema
        values = {SCHEMA: schema and schema.spec(), METADATA: self._shard.metadata}
        return [self._put_json(name, value) for name, value in values.items() if value is not None]

    def _put_column_attributes(self, column: Column) -> list[HeaderMessage]:
        attributes = []
        if column.labels is not None:
            attributes.append(self._put_json(CLASSES, column.labels))
        if column.sequence or None in column.shape:
            attributes.append(structures.integers_attribute(ROW_SHAPE, (-1, *column.fixed_shape)))
        return attributes

    def _put_json(self, name: str, value: object) -> HeaderMessage:
        """Writes the value as one string in a heap, since an attribute cannot exceed 64 KiB."""
        text = b"".join(pieces(value, json.JSONEncoder()))
        collection = self._put(structures.lone_item(text))
        reference = structures.references(collection, np.array([len(text)]))
        return structures.text_attribute(name, reference)

    def _put_group(self, tree: dict[str, Any], attributes: list[HeaderMessage]) -> int:
        members = {
            name: member if isinstance(member, int) else self._put_group(member, [])
            for name, member in tree.items()
        }
        return self._put(structures.group(members, attributes))

    def _put(self, data: bytes | bytearray) -> int:
        address = self._sink.size
        self._sink.write(data)
        return address
