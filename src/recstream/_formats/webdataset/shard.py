"""Writes one tar, and its indexes."""

from __future__ import annotations

import numpy as np

from recstream._commit.manifest import DATA, INDEX, INDEX_BESIDE
from recstream._core.block import Block
from recstream._formats.webdataset.headers import dali_lines, give_keys
from recstream._formats.webdataset.indexes import dali_head, dali_line
from recstream._formats.webdataset.walk import END, Sample, Walk
from recstream._formats.writing import NewShard
from recstream._io.sink import Staged


class TarShard:
    """A sample's key is its number in the dataset.

    A part cannot know that number. It counts from the start of its append instead, and prefixes
    each key with the part's number.
    """

    def __init__(self, shard: NewShard) -> None:
        self._shard = shard
        self._prefix = b"" if shard.part is None else b"%05d-" % shard.part
        self._data = shard.stream(DATA)
        # The lines of DALI's index, held back because the index starts with their count.
        self._lines = shard.scratch("lines") if shard.layout.index else None
        self._starts = shard.sink(INDEX_BESIDE) if "energon" in shard.layout.readers else None
        saved: list[int] = shard.saved or [0, 0]
        self._count, self._size = saved

    def append(self, block: Block, start: int, stop: int) -> None:
        are_copies = self._shard.schema is None  # copied samples keep their own headers and keys
        if not are_copies:
            give_keys(block, start, stop, self._prefix, self._shard.first_record + self._count)
        samples = block.view(start, stop)
        self._data.write(samples)
        if self._starts is not None:
            edges = np.frombuffer(block.edges(start, stop - 1), np.int64)
            self._starts.write((edges + (self._size - edges[0])).tobytes())
        if self._lines is not None and not are_copies:
            self._lines.write(dali_lines(block, start, stop, self._size))
        elif self._lines is not None:
            steps = Walk(_Ended(samples), "", len(samples)).samples()
            lines = (dali_line(step, self._size) for step in steps if isinstance(step, Sample))
            self._lines.write(b"".join(lines))
        self._count += stop - start
        self._size += len(samples)

    def save(self) -> list[int]:
        return [self._count, self._size]

    def finish(self) -> dict[str, Staged]:
        self._data.write(END)
        files = {DATA: self._data.finish()}
        if self._lines is not None:
            index = self._shard.sink(INDEX)
            index.write(dali_head(self._count))
            for piece in self._lines.pieces():
                index.write(piece)
            files[INDEX] = index.finish()
        if self._starts is not None:
            self._starts.write(self._size.to_bytes(8, "little"))
            files[INDEX_BESIDE] = self._starts.finish()
        return files


class _Ended:
    """Presents samples in memory as the `Content` of a complete tar."""

    fault = None

    def __init__(self, samples: memoryview) -> None:
        self._samples = samples

    def read_at(self, offset: int, size: int) -> bytes:
        return bytes(self._samples[offset : offset + size]).ljust(
            min(size, self.measure() - offset), b"\0"
        )

    def measure(self) -> int:
        return len(self._samples) + len(END)
