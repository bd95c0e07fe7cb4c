"""The dataset that `rs.open` returns."""

from __future__ import annotations

import copy
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, Literal, SupportsIndex, cast, overload

import numpy as np
from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._fields.groups import nested
from recstream._fields.nesting import Nest
from recstream._fields.specs import columns_of
from recstream._formats.base import Format, FormatName
from recstream._formats.batches import Batch, rows_of
from recstream._formats.reading import error_for
from recstream._problem import Problem
from recstream._reader.guesses import SAMPLE_SIZE
from recstream._reader.images import ImageKeys
from recstream._reader.map_style import Item, MapStyle
from recstream._reader.table import END, Table
from recstream._wording import counted, preview
from recstream.errors import UsageError

_FileCompression = Literal["gzip", "zlib"]


class Dataset(MapStyle[Item]):
    """Records in order, read as they are asked for. `rs.open` makes one.

    It supports `len`, iteration, an index, a list or array of indexes, and a slice. It holds no
    open file, so it can be pickled, used after a fork, and shared by threads.
    """

    _table: Table
    _format: Format
    _start: int  # its records' positions in the table
    _stop: int
    _images: ImageKeys | None
    _nest: Nest | None  # unless its records are flat
    _transform: Callable[[Any], Any] | None

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("rs.Dataset is not called directly; use rs.open(path)")

    @property
    def schema(self) -> dict[str, Any] | None:
        """The declared schema, or one inferred from other tools' files. None for payloads."""
        schema = self._table.contents.schema()
        return nested(schema) if schema and self._nest else schema

    @property
    def files(self) -> list[str]:
        """The data files' absolute paths, in order. A part lists the whole dataset's."""
        return [path for shard in self._table.shards for path in shard.files.values()]

    @property
    def format(self) -> FormatName:
        """As the writer's `format` has it, such as "tfrecord"."""
        return cast(FormatName, self._format.name)

    @property
    def compression(self) -> _FileCompression | None:
        """That of the first file as a whole, by its content: "gzip", "zlib" or None."""
        shards = self._table.shards
        return cast(_FileCompression, shards[0].reader.stored.compression) if shards else None

    @property
    def metadata(self) -> dict[str, Any] | None:
        """What the writer was given as `metadata`."""
        # Not by `deepcopy`, which fails at half the depth that JSON can be read to.
        copied: dict[str, Any] | None = json.loads(json.dumps(self._table.contents.metadata))
        return copied

    def part(self, rank: int, world_size: int, *, drop_remainder: bool = False) -> Dataset[Item]:
        """One of `world_size` disjoint runs of records, counted from 0.

        Parts differ in length by one at most or, with `drop_remainder`, not at all.
        """
        rank, world_size = operator.index(rank), operator.index(world_size)  # NumPy's overflow
        if not 0 <= rank < world_size:
            raise UsageError(
                f"there is no part {rank} of {world_size}; rank runs from 0 to world_size - 1"
            )
        count = len(self) - (len(self) % world_size if drop_remainder else 0)
        return self._slice(rank * count // world_size, (rank + 1) * count // world_size)

    def batches(self, size: int) -> Iterator[dict[str, Any]]:
        """The records in order, `size` at a time but for the last, each time as a dict of columns.

        Numbers of a fixed shape come as one array, with a row for each record. Any other column
        is a list, with None for an absent value. A dataset with a `transform` has no batches.
        """
        if isinstance(size, bool) or not isinstance(size, (int, np.integer)) or size < 1:
            raise UsageError(f"a batch's size is a number from 1, not {preview(size)}")
        if self._transform is not None:
            raise UsageError(
                "transform takes a record, and batches makes none; open the dataset without "
                "transform, and apply your function to each batch"
            )
        if not self._table.has_columns and any(True for _ in self):
            raise UsageError(
                f"the records of {self._table.name} come as plain bytes, which have no columns; "
                "loop over the dataset, or drop any parse=False"
            )
        return self._batches(int(size))

    def __len__(self) -> int:
        return min(self._stop, self._table.count_past(self._stop - 1)) - self._start

    def __iter__(self) -> Iterator[Item]:
        records = self._table.records(self._start, self._stop)
        for position, record in enumerate(records, self._start):
            yield self._finished(record, position)

    @overload
    def __getitem__(self, index: Sequence[SupportsIndex] | NDArray[Any]) -> list[Item]: ...
    @overload
    def __getitem__(self, index: slice) -> Dataset[Item]: ...
    @overload
    def __getitem__(self, index: SupportsIndex) -> Item: ...
    def __getitem__(self, index: Any) -> Any:
        if type(index) is not int:
            if isinstance(index, slice):
                start, stop, step = index.indices(len(self))
                if step != 1:
                    raise UsageError("a slice of a dataset takes no step; use part, or indexes")
                return self._slice(start, max(start, stop))
            if isinstance(index, (list, tuple, range)) or (
                isinstance(index, np.ndarray) and index.ndim
            ):
                return self.__getitems__(index)
            index = _as_index(index)
        position = self._position(index)
        return self._finished(self._table.record(position), position)

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Item]:
        """Those records, fetched together. PyTorch's `DataLoader` calls it for each batch."""
        given = indexes.tolist() if isinstance(indexes, np.ndarray) else list(indexes)
        if not {bool, np.bool_}.isdisjoint(map(type, given)):
            raise TypeError("indexes are integers, not a mask; pass numpy.flatnonzero(mask)")
        positions = [self._position(i if type(i) is int else _as_index(i)) for i in given]
        records = zip(self._table.take(positions), positions, strict=True)
        return [self._finished(record, position) for record, position in records]

    def __repr__(self) -> str:
        run = "" if self._stop == END else f", records {self._start} up to {self._stop}"
        shards = counted(len(self._table.shards), "shard")
        return f"<Dataset of {self._table.name}: {self.format}, {shards}{run}>"

    def _slice(self, start: int, stop: int) -> Dataset[Item]:
        part = copy.copy(self)
        part._start, part._stop = self._start + start, self._start + stop
        return part

    def _position(self, index: int) -> int:
        """In the table, which is then counted that far."""
        position = self._start + (index + len(self) if index < 0 else index)
        if self._start <= position < self._stop:
            table = self._table
            if position < table.starts[-1] or position < table.count_past(position):
                return position
        raise IndexError(f"{self._table.name} has no record {index}; it has {len(self):,}")

    def _batches(self, size: int) -> Iterator[dict[str, Any]]:
        position = self._start
        for batch in self._table.batches(self._start, self._stop, size):
            count = rows_of(batch)
            yield self._finished_batch(batch, position)
            position += count

    def _finished(self, record: Any, position: int) -> Item:
        """What the user gets for a flat record."""
        if self._images is not None:
            self._decode(self._images, record, position)
        if self._nest is not None:
            record = self._nest.nested(record)
        item: Item = record if self._transform is None else self._transform(record)
        return item

    def _finished_batch(self, batch: Batch, position: int) -> dict[str, Any]:
        """What the user gets for a flat batch."""
        if self._images is not None:
            records = self._images.records_in(batch)
            for number, record in enumerate(records, position):
                self._decode(self._images, record, number)
            batch |= self._images.as_columns(records)
        return batch if self._nest is None else self._nest.nested(batch, steps=False)

    def _decode(self, images: ImageKeys, record: dict[str, Any], position: int) -> None:
        try:
            images.decode_record(record)
        except BadValue as bad:
            shard, row = self._table.place_of(position)
            raise error_for(Problem(bad.reason, shard.path, row)) from None


def dataset_of(
    table: Table, format: Format, decode: bool, transform: Callable[[Any], Any] | None
) -> Dataset[Any]:
    dataset: Dataset[Any] = Dataset.__new__(Dataset)
    dataset._table, dataset._format, dataset._start, dataset._stop = table, format, 0, END
    dataset._images, dataset._transform = None, transform
    places = {column.key: column.place for column in table.contents.columns or ()}
    dataset._nest = Nest(places) if table.has_columns and any(places.values()) else None
    if decode and table.has_columns:
        sample = islice(table.records(0, END), SAMPLE_SIZE)
        dataset._images = ImageKeys.find(table.contents.schema() or {}, sample)
    return dataset


def flat(dataset: Dataset[Item]) -> Dataset[Item]:
    """With its records and its schema by stored key, whatever dicts they were declared in."""
    view = copy.copy(dataset)
    view._nest = None
    return view


def format_of(dataset: Dataset[Any]) -> Format:
    return dataset._format


def shards_of(dataset: Dataset[Any]) -> list[tuple[list[str], int]]:
    """Each one's files, and its number of records."""
    len(dataset)  # which counts them
    files = ([*shard.files.values()] for shard in dataset._table.shards)
    counts = (end - start for start, end in pairwise(dataset._table.starts))
    return list(zip(files, counts, strict=True))


def columns_in(dataset: Dataset[Any]) -> dict[str, Column]:
    """Those of its `schema`, by key."""
    columns = columns_of(flat(dataset).schema, dataset._format.traits)
    return {column.key: column for column in columns}


def _as_index(index: Any) -> int:
    try:
        return operator.index(index)
    except TypeError:
        cure = "; for fields, pass fields=[...] to rs.open" if isinstance(index, str) else ""
        raise TypeError(
            "an index is an integer, a slice, or a list or NumPy array of integers, "
            f"not {preview(index)}{cure}"
        ) from None
