"""Reads chosen records of a dataset, in time that is linear for any order."""

from __future__ import annotations

import pickle
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from recstream import Dataset
from recstream._io.paths import total_size
from recstream._platform import pread
from recstream.convert._engine import Output

# Finding a record costs a scan of its neighbours, or a chunk of HDF5. Large records repay that.
_LARGE_RECORD = 16_000
_NEAR = 64  # records that are quicker to read through than to find the end of
_BOUND = struct.Struct("=q")
_BOUNDS = struct.Struct("=qq")


class Records:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.count = len(dataset)
        self.mean_size = total_size(dataset.files) // max(1, self.count)
        self.shuffles_in_place = not dataset.compression and self.mean_size >= _LARGE_RECORD
        self._copy: tuple[int, int] | None = None  # descriptors of the records and their bounds

    def at(self, indexes: Iterable[int]) -> Iterator[Any]:
        """They must ascend, unless it `shuffles_in_place` or is `copied`."""
        return map(self._from_copy, indexes) if self._copy else self._from_source(indexes)

    def copy_size(self) -> int:
        return sum(len(_packed(record)) + _BOUND.size for record in self.dataset)

    @contextmanager
    def copied(self, out: Output) -> Iterator[None]:
        """Meanwhile, records come from an unpacked copy on the disk of `out`."""
        with out.scratch_file() as records, out.scratch_file() as bounds:
            end = 0
            bounds.write(_BOUND.pack(end))
            for record in self.dataset:
                end += records.write(_packed(record))
                bounds.write(_BOUND.pack(end))
            records.flush()
            bounds.flush()
            self._copy = records.fileno(), bounds.fileno()
            try:
                yield
            finally:
                self._copy = None

    def _from_copy(self, index: int) -> Any:
        assert self._copy is not None
        records, bounds = self._copy
        start, stop = _BOUNDS.unpack(pread(bounds, _BOUNDS.size, index * _BOUND.size))
        # Only this process has written the file, which has no name.
        return pickle.loads(pread(records, stop - start, start))

    def _from_source(self, indexes: Iterable[int]) -> Iterator[Any]:
        """One record that stands alone is read alone, since iteration reads ahead."""
        stream: Iterator[Any] | None = None  # which yields `following` next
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
