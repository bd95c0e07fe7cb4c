"""Presents the shards of a dataset as one table of flat records, addressed by position."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from recstream._fields.base import Column
from recstream._formats.batches import Batch, joined, rows_of
from recstream._formats.reading import ShardReader
from recstream._problem import Problem
from recstream._reader.contents import Contents, confirm_alike
from recstream._reader.found import Shard
from recstream.errors import CorruptDataError, NotIndexableError

END = sys.maxsize  # a stop position that means "to the end" without counting the records


class Table:
    """The joined shards, which are counted and compared only when they are needed.

    The caches need no lock, because threads that race to fill them only repeat the work.
    """

    def __init__(self, name: str, shards: list[Shard], contents: Contents, parse: bool) -> None:
        self.name, self.shards, self.contents, self.parse = name, shards, contents, parse
        self.has_columns = parse and bool(contents.columns)
        self.starts = [0]  # the first position of each counted shard, and of the next shard
        self._indexed: dict[int, tuple[ShardReader, list[Column] | None]] = {}  # by shard

    def count_past(self, position: int) -> int:
        """Counts shards until they cover `position`. Returns the number of records counted."""
        starts = self.starts
        if len(starts) <= len(self.shards) and starts[-1] <= position:
            starts = list(starts)
            while len(starts) <= len(self.shards) and starts[-1] <= position:
                shard = self.shards[len(starts) - 1]
                confirm_alike(self.shards[0], shard)
                starts.append(starts[-1] + shard.count())
            self.starts = max(starts, self.starts, key=len)
        return starts[-1]

    def record(self, position: int) -> Any:
        """Returns one record. Its shard must already be counted, as for `take`."""
        starts = self.starts
        number = bisect_right(starts, position) - 1
        reader, columns = self._indexed.get(number) or self._index(number)
        row = position - starts[number]
        if not (records := reader.take([row], columns)):
            raise _miscounted(self.shards[number], row)
        return records[0]

    def take(self, positions: Sequence[int]) -> list[Any]:
        starts, records = self.starts, list[Any](positions)
        places = defaultdict(list)
        for place, position in enumerate(positions):
            places[bisect_right(starts, position) - 1].append(place)
        for number, own in places.items():
            reader, columns = self._indexed.get(number) or self._index(number)
            rows = [positions[place] - starts[number] for place in own]
            if len(found := reader.take(rows, columns)) != len(rows):
                raise _miscounted(self.shards[number], max(rows))
            for place, record in zip(own, found, strict=True):
                records[place] = record
        return records

    def records(self, start: int, stop: int) -> Iterator[Any]:
        for shard, row, end in self._runs(start, stop):
            for record in shard.reader.read(row, _ahead(shard, end), self._columns(shard)):
                yield record
                row += 1
            if end is not None and row != end:
                raise _miscounted(shard, row)

    def batches(self, start: int, stop: int, size: int) -> Iterator[Batch]:
        """Yields batches of `size` records. Only a batch that spans shards is copied."""
        short: Batch = {}
        for shard, row, end in self._runs(start, stop):
            last = _ahead(shard, end)
            spans = [(row, last)]
            if short and (full := row + size - rows_of(short)) < (END if end is None else end):
                spans = [(row, full), (full, last)]
            for first, until in spans:
                if row < first:  # the shard had too few records to fill the batch
                    break
                for batch in shard.reader.batches(first, until, self._columns(shard), size):
                    row += rows_of(batch)
                    short = joined([short, batch]) if short else batch
                    if rows_of(short) == size:
                        batch, short = short, {}
                        yield batch
            if end is not None and row != end:
                raise _miscounted(shard, row)
        if short:
            yield short

    def place_of(self, position: int) -> tuple[Shard, int]:
        """Returns the shard and the row of a record that has already been read."""
        start = 0
        for shard in self.shards:
            try:
                count = shard.count()
            except CorruptDataError:  # the damage is beyond the record that was read
                break
            if position < start + count:
                break
            start += count
        return shard, position - start

    def _runs(self, start: int, stop: int) -> Iterator[tuple[Shard, int, int | None]]:
        """Yields each shard that has records in the range, with its start row and its stop row.

        Unless `stop` is `END`, the range must already be counted.
        """
        runs: Iterator[tuple[Shard, int, int | None]]
        if stop == END:
            runs = ((shard, 0, shard.records) for shard in self.shards)
        else:
            edges = zip(self.shards, self.starts, self.starts[1:], strict=False)
            runs = (
                (shard, max(0, start - first), min(end, stop) - first)
                for shard, first, end in edges
                if max(first, start) < min(end, stop)
            )
        for run in runs:
            confirm_alike(self.shards[0], run[0])
            yield run

    def _columns(self, shard: Shard) -> list[Column] | None:
        return self.contents.columns_for(shard) if self.parse else None

    def _index(self, number: int) -> tuple[ShardReader, list[Column] | None]:
        shard = self.shards[number]
        if not shard.reader.seekable:
            raise NotIndexableError(
                f"{self.name} is compressed as a whole, so it can only be iterated; "
                "loop over it or over a part, or write it uncompressed"
            )
        indexed = self._indexed[number] = shard.reader, self._columns(shard)
        return indexed


def _ahead(shard: Shard, stop: int | None) -> int | None:
    """Returns where to stop. A compressed stream is read to its end, where its checksum is."""
    return None if stop == shard.records and not shard.reader.seekable else stop


def _miscounted(shard: Shard, row: int) -> CorruptDataError:
    reason = "it does not hold the records that were counted; run `recstream verify`"
    return CorruptDataError(Problem(reason, shard.path, row))
