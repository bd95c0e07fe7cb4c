"""Views of a whole, open dataset, for those who must not wait for all of it to be counted."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

from recstream._reader.dataset import Dataset, dataset_of
from recstream._reader.table import Table


class Counted(NamedTuple):
    """The start of a dataset, up to the end of a shard."""

    records: Dataset[Any]
    files: list[str]  # of that last shard
    seekable: bool  # whether that shard is


def each_shard(dataset: Dataset[Any]) -> list[Dataset[Any]]:
    table, pieces = dataset._table, []
    for shard in table.shards:
        pieces.append(piece := copy.copy(dataset))
        piece._table = Table(table.name, [shard], table.contents, table.parse)
    return pieces


def shard_by_shard(dataset: Dataset[Any]) -> Iterator[Counted]:
    """Each step counts one more shard, and does what the first index into it would."""
    table = dataset._table
    for number, shard in enumerate(table.shards):
        table.count_past(table.starts[number])
        start, stop = table.starts[number : number + 2]
        if start < stop and shard.reader.seekable:
            table.record(stop - 1)
        yield Counted(dataset._slice(0, stop), list(shard.files.values()), shard.reader.seekable)


def decoded(dataset: Dataset[Any]) -> Dataset[Any] | None:
    """As `decode=True` gives it, sharing what is known of its shards. None if it has no images."""
    other = dataset_of(dataset._table, dataset._format, True, None)
    other._start, other._stop = dataset._start, dataset._stop
    return other if other._images and (other._images.encoded or other._images.raw) else None
