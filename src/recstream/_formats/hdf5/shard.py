"""Writes one HDF5 file from front to back.

The HDF5 library is not used. It would need to seek, holds one lock for the whole process (which
a caller that reads HDF5 may have while it waits for us), and can crash after a failed write.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from recstream._core.block import Block
from recstream._core.rows import Cells, RowEncoder
from recstream._fields.base import Column
from recstream._formats.base import DATA, Shard
from recstream._formats.hdf5 import structures
from recstream._formats.hdf5.columns import Fixed, Piece, Variable
from recstream._pipeline.pool import Task
from recstream._storage.sink import Staged

SCHEMA_ATTRIBUTE = "recstream.schema"
METADATA_ATTRIBUTE = "recstream.metadata"

# Several chunks fit h5py's cache of 1 MiB. Each column has one open, so many get smaller ones.
_CHUNK_SIZE = 256 * 1024
_ALL_CHUNKS_SIZE = 4 * 1024 * 1024


class HDF5Shard:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._sink = shard.sink(DATA, shard.buffer_size)
        self._sink.write(bytes(structures.SUPERBLOCK_SIZE))
        self._keys = [column.key for column in shard.columns]
        self._columns = [self._open(column) for column in shard.columns]
        self._rows = 0
        self._pending: deque[tuple[Piece, Task[list[bytes]] | None]] = deque()
        self._pending_size = 0
        self._most_pending = shard.window * _CHUNK_SIZE

    def append(self, block: Block, start: int, stop: int) -> None:
        encoder = self._shard.encoder
        assert isinstance(encoder, RowEncoder)
        pieces = [
            piece
            for index, column in enumerate(self._columns)
            for piece in column.take(Cells(block, start, stop, encoder.cell(index)))
        ]
        # By row, so that the order in the file does not depend on where blocks end.
        pieces.sort(key=lambda piece: piece.row)
        self._enqueue(pieces)
        self._rows += stop - start

    def finish(self) -> dict[str, Staged]:
        self._enqueue(piece for column in self._columns for piece in column.rest())
        while self._pending:
            self._write_oldest()
        tree: dict[str, Any] = {}
        for key, column in zip(self._keys, self._columns, strict=True):
            *groups, name = key.split("/")
            members = tree
            for group in groups:
                members = members.setdefault(group, {})
            members[name] = self._put(column.header(self._rows))
        root = self._put_group(tree, self._put_attributes())
        superblock = structures.superblock(root, self._sink.size)
        self._sink.patch(0, bytes(len(superblock)), superblock)
        return {DATA: self._sink.finish()}

    def _open(self, column: Column) -> Fixed | Variable:
        chunk_size = min(_CHUNK_SIZE, _ALL_CHUNKS_SIZE // len(self._keys))
        if column.varies:
            return Variable(self._sink, column, chunk_size)
        return Fixed(self._sink, column, chunk_size, bool(self._shard.layout.compression))

    def _enqueue(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            compress = piece.compress and partial(piece.compress, piece.data)
            self._pending.append((piece, Task(self._shard.pool, compress) if compress else None))
            self._pending_size += len(piece.data)
            while self._pending and self._oldest_is_due():
                self._write_oldest()

    def _oldest_is_due(self) -> bool:
        task = self._pending[0][1]
        return task is None or task.done or self._pending_size >= self._most_pending

    def _write_oldest(self) -> None:
        piece, task = self._pending.popleft()
        self._pending_size -= len(piece.data)
        piece.write(task.result() if task else [piece.data])

    def _put_attributes(self) -> list[structures.Message]:
        schema = self._shard.schema
        values = {
            SCHEMA_ATTRIBUTE: schema and schema.spec(),
            METADATA_ATTRIBUTE: self._shard.metadata,
        }
        attributes = []
        for name, value in values.items():
            if value is not None:
                text = json.dumps(value).encode()
                collection = self._put(structures.lone_item(text))
                reference = structures.references(collection, np.array([len(text)]))
                attributes.append(structures.text_attribute(name, reference))
        return attributes

    def _put_group(self, tree: dict[str, Any], attributes: list[structures.Message]) -> int:
        members = {
            name: member if isinstance(member, int) else self._put_group(member, [])
            for name, member in tree.items()
        }
        return self._put(structures.group(members, attributes))

    def _put(self, data: bytes | bytearray) -> int:
        address = self._sink.size
        self._sink.write(data)
        return address
