"""Views of an open, unsliced dataset, for callers that cannot wait until all of it is counted."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

from recstream._reader.dataset import Dataset, dataset_of
from recstream._reader.table import Table


class Counted(NamedTuple):
    """The first records of a dataset, up to the end of one shard."""

    records: Dataset[Any]
    files: list[str]  # the files of that shard
    seekable: bool  # whether that shard can be read by index


def each_shard(dataset: Dataset[Any]) -> list[Dataset[Any]]:
    table, pieces = dataset._table, []
    for shard in table.shards:
        pieces.append(piece := copy.copy(dataset))
        piece._table = Table(table.name, [shard], table.contents, table.parse)
    return pieces


def shard_by_shard(dataset: Dataset[Any]) -> Iterator[Counted]:
    """Counts one more shard in each step, and does the work of the first index into that shard."""
    table = dataset._table
    for number, shard in enumerate(table.shards):
        table.count_past(table.starts[number])
        start, stop = table.starts[number : number + 2]
        if start < stop and shard.reader.seekable:
            table.record(stop - 1)
        yield Counted(dataset._slice(0, stop), list(shard.files.values()), shard.reader.seekable)


def decoded(dataset: Dataset[Any]) -> Dataset[Any] | None:
    """Returns a view that decodes images, or None if the dataset has no images.

    The view shares the dataset's cached knowledge of its shards.
    """
    other = dataset_of(dataset._table, dataset._format, True, None)
    other._start, other._stop = dataset._start, dataset._stop
    return other if other._images and (other._images.encoded or other._images.raw) else None
