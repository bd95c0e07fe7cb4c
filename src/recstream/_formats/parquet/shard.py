"""Writes one Parquet file from front to back, encoding its row groups in the thread pool."""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import Any

from recstream._commit.manifest import DATA
from recstream._core.block import Block
from recstream._core.buffers import copy_from
from recstream._formats.parquet import stitching
from recstream._formats.parquet.encoding import GroupEncoder, Workspace
from recstream._formats.parquet.format import GROUP_WEIGHT, MAGIC
from recstream._formats.writing import NewShard
from recstream._io.sink import Staged
from recstream._pipeline.task import Task


class ParquetShard:
    def __init__(self, shard: NewShard) -> None:
        self._shard = shard
        self._sink = shard.sink(DATA, shard.buffer_size)
        self._entries = shard.scratch("groups")
        # The memory budget covers pyarrow's working memory for each piece, not for each thread.
        is_thrifty = shard.pool.size >= shard.window
        self._encoder = GroupEncoder(shard.columns, shard.layout.compression, is_thrifty)
        self._open = Workspace(shard.columns)
        self._spare: list[Workspace] = []
        self._pending: deque[tuple[Workspace, Task[memoryview]]] = deque()
        self._rows = self._groups = 0  # written so far
        if shard.is_resumed:
            self._rows, self._groups, *gathered = shard.saved
            self._open.gathered.restore(*gathered)
        else:
            self._sink.write(MAGIC)

    def append(self, block: Block, start: int, stop: int) -> None:
        while start < stop:
            start = self._open.gathered.take(block, start, stop, GROUP_WEIGHT)
            if self._open.gathered.weight >= GROUP_WEIGHT:
                self._close_group()
        while self._pending and self._pending[0][1].done:
            self._write_oldest()

    def save(self) -> list[Any]:
        self._write_pending()
        held = self._open.gathered
        buffers = [list(map(bytes, own)) for own in held.buffers()]
        return [self._rows, self._groups, held.rows, held.weight, buffers]

    def finish(self) -> dict[str, Staged]:
        self._write_pending(last=self._open)
        schema, sink = self._shard.schema, self._sink
        empty = self._encoder.empty_file(schema and schema.spec(), self._shard.metadata)
        _, footer = stitching.taken_apart(memoryview(empty))
        before, after = stitching.around_groups(footer, self._rows, self._groups)
        start = sink.size
        sink.write(before)
        for piece in self._entries.pieces():
            sink.write(bytes(piece))
        sink.write(after)
        sink.write((sink.size - start).to_bytes(4, "little") + MAGIC)
        return {DATA: sink.finish()}

    def _close_group(self) -> None:
        """Submits the full group. The window limits the pending groups plus the open one."""
        full = self._open
        if self._shard.window > 1 and full.gathered.weight < 2 * GROUP_WEIGHT:
            task = Task(self._shard.pool, partial(self._encoder.encode, full))
            self._pending.append((full, task))
            if len(self._pending) == self._shard.window:
                self._write_oldest()
        else:
            self._write_pending(last=full)
        self._open = self._spare.pop() if self._spare else Workspace(self._shard.columns)

    def _write_pending(self, last: Workspace | None = None) -> None:
        """Writes the pending groups, and then `last`, which this thread encodes itself."""
        file = self._encoder.encode(last) if last and last.gathered.rows else None
        while self._pending:
            self._write_oldest()
        if last and file:
            self._write(last, file)

    def _write_oldest(self) -> None:
        space, task = self._pending.popleft()
        self._write(space, task.result())

    def _write(self, space: Workspace, file: memoryview) -> None:
        pages, footer = stitching.taken_apart(file)
        self._entries.write(stitching.moved_group(footer, self._sink.size))
        # Copy into the sink's buffer, since `pages` may be reused before the disk write finishes.
        self._sink.write_with(len(pages), partial(copy_from, pages))
        self._rows += space.gathered.rows
        self._groups += 1
        if space.gathered.weight < 2 * GROUP_WEIGHT:
            space.gathered.clear()
            self._spare.append(space)
