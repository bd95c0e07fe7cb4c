"""Reads chosen records of a dataset in linear time, whatever their order."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice, tee
from typing import Any

import numpy as np

from recstream import Dataset
from recstream._io.paths import total_size
from recstream.convert._engine import Output, each
from recstream.convert._engine.reordering import Batch, Placing, reordered, size_of_a_copy

# Seeking to a record costs a scan of its neighbours, or the read of an HDF5 chunk. That is
# worthwhile only for large records.
_LARGE_RECORD = 16_000
_NEAR = 64  # a gap of fewer records is quicker to read through than to seek over
_BATCH = 256 * 1024  # bytes


class Records:
    def __init__(self, dataset: Dataset[Any]) -> None:
        self.dataset = dataset
        self.count = len(dataset)
        self.mean_size = total_size(dataset.files) // max(1, self.count)
        self.shuffles_in_place = not dataset.compression and self.mean_size >= _LARGE_RECORD
        self._copy: Iterator[memoryview] | None = None

    def at(self, indexes: Iterable[int]) -> Iterator[Any]:
        """Yields the records at `indexes`.

        Inside `copied`, the indexes must be the next ones in the copy. Otherwise they must ascend,
        unless `shuffles_in_place` is true.
        """
        if self._copy is None:
            return self._from_source(indexes)
        # Unpickling is safe: the file has no name, and only this process has written to it.
        return (pickle.loads(data) for _, data in zip(indexes, self._copy, strict=False))

    def copy_size(self, count: int) -> int:
        """Returns the size in bytes of a temporary copy of `count` records."""
        return size_of_a_copy(self._packed_size * count // max(1, self.count), count)

    @contextmanager
    def copied(self, placing: Placing, out: Output) -> Iterator[None]:
        """In this context, records are read from an uncompressed copy on the disk of `out`."""
        with reordered(out, self._batches(placing)) as copy:
            self._copy = iter(copy)
            try:
                yield
            finally:
                self._copy = None

    @cached_property
    def _packed_size(self) -> int:
        return sum(len(_packed(record)) for record in self.dataset)

    def _batches(self, placing: Placing) -> Iterator[Batch]:
        inputs, places = tee(placing)
        records = self._from_source(each(chunk for chunk, _ in inputs))
        data, edges, positions = bytearray(), [0], []
        for record, position in zip(records, each(chunk for _, chunk in places), strict=True):
            data += _packed(record)
            edges.append(len(data))
            positions.append(position)
            if len(data) >= _BATCH:
                yield memoryview(data), np.array(edges, np.int64), np.array(positions, np.int64)
                data, edges, positions = bytearray(), [0], []
        yield memoryview(data), np.array(edges, np.int64), np.array(positions, np.int64)

    def _from_source(self, indexes: Iterable[int]) -> Iterator[Any]:
        """Yields records from the source. Isolated ones are indexed, as iteration reads ahead."""
        stream: Iterator[Any] | None = None  # its next record is number `following`
        following, seekable = 0, not self.dataset.compression
        for index in indexes:
            gap = index - following
            if seekable and not 0 <= gap < _NEAR:
                stream, record = None, self.dataset[index]
            elif stream is None:
                record = next(stream := iter(self.dataset[index:]))
            else:
                record = next(islice(stream, gap, None) if gap else stream)
            following = index + 1
            yield record
        if stream is not None and following == self.count:
            next(stream, None)  # a compressed file's checksum is after its last record


def _packed(record: Any) -> bytes:
    return pickle.dumps(record, pickle.HIGHEST_PROTOCOL)
