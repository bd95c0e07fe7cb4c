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
    """An ordered sequence of records, which are read on demand.

    Use `rs.open` to create a dataset. It holds no open file and no records, so it can be pickled,
    used after a fork, and shared between threads. It supports these operations:

    - `len(dataset)` and iteration.
    - `dataset[i]` returns one record. A negative index counts from the end.
    - `dataset[[5, 1, 3]]` returns a list of records, which are fetched together. The indexes can
      be a list, tuple, range or NumPy array of integers, and may repeat. PyTorch's `DataLoader`
      fetches its batches in the same way, through `__getitems__`.
    - `dataset[a:b]` returns a `Dataset` of those records. The slice cannot have a step.

    The records of a compressed TFRecord, tar or IDX file can only be read in order, so fetching
    them by index raises `NotIndexableError`. Reading raises `CorruptDataError` if it finds damage,
    or if a file's size or modification time has changed since `rs.open`.
    """

    _table: Table
    _format: Format
    _start: int  # the range of its records, as positions in the table
    _stop: int
    _images: ImageKeys | None
    _nest: Nest | None  # None if the records are flat
    _transform: Callable[[Any], Any] | None

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("rs.Dataset is not called directly; use rs.open(path)")

    @property
    def schema(self) -> dict[str, Any] | None:
        """The declared schema, or an inferred schema for another tool's files.

        It is None if the records are payloads (plain bytes).
        """
        schema = self._table.contents.schema()
        return nested(schema) if schema and self._nest else schema

    @property
    def files(self) -> list[str]:
        """The absolute paths of the data files, in order.

        A part or a slice lists the files of the whole dataset.
        """
        return [path for shard in self._table.shards for path in shard.files.values()]

    @property
    def format(self) -> FormatName:
        """The format's name, as the writer's `format` option spells it, such as `"tfrecord"`."""
        return cast(FormatName, self._format.name)

    @property
    def compression(self) -> _FileCompression | None:
        """The whole-file compression of the first file: `"gzip"`, `"zlib"` or None.

        It is detected from the content. Compression inside a file, as in Parquet, does not count.
        """
        shards = self._table.shards
        return cast(_FileCompression, shards[0].reader.stored.compression) if shards else None

    @property
    def metadata(self) -> dict[str, Any] | None:
        """A copy of the `metadata` that was given to the writer, or None."""
        # `deepcopy` would fail at half the nesting depth that `json` can read.
        copied: dict[str, Any] | None = json.loads(json.dumps(self._table.contents.metadata))
        return copied

    def part(self, rank: int, world_size: int, *, drop_remainder: bool = False) -> Dataset[Item]:
        """Returns one worker's share of the records.

        The records are divided into `world_size` contiguous parts that do not overlap.

        Args:
            rank: The number of the part to return, from 0 to `world_size - 1`.
            world_size: The number of parts.
            drop_remainder: If True, the last few records are left out so that all parts have the
                same length. By default, their lengths differ by at most one record.

        Returns:
            A `Dataset` of the part's records.

        Raises:
            UsageError: `rank` is out of range.
        """
        rank, world_size = operator.index(rank), operator.index(world_size)  # NumPy ints overflow
        if not 0 <= rank < world_size:
            raise UsageError(
                f"there is no part {rank} of {world_size}; rank runs from 0 to world_size - 1"
            )
        count = len(self) - (len(self) % world_size if drop_remainder else 0)
        return self._slice(rank * count // world_size, (rank + 1) * count // world_size)

    def batches(self, size: int) -> Iterator[dict[str, Any]]:
        """Iterates over the records in order, in batches of columns.

        This is the fastest way to read in order. A column of numbers with a fixed shape is one
        NumPy array, with a row for each record. Any other column is a list, with None for each
        absent value.

        Args:
            size: The number of records in a batch, at least 1. The last batch may be smaller.

        Returns:
            An iterator of dicts, each of which maps a field's name to its column.

        Raises:
            UsageError: `size` is invalid, the records are payloads (plain bytes), or the dataset
                has a `transform`. In place of a `transform`, apply a function to each batch.
        """
        if isinstance(size, bool) or not isinstance(size, (int, np.integer)) or size < 1:
            raise UsageError(
                f"the batch size must be an integer of at least 1, not {preview(size)}"
            )
        if self._transform is not None:
            raise UsageError(
                "batches cannot apply a transform, which works on single records; open the "
                "dataset without transform, and apply your function to each batch"
            )
        if not self._table.has_columns and any(True for _ in self):
            raise UsageError(
                f"the records of {self._table.name} come as plain bytes, which have no columns; "
                "loop over the dataset, or drop any parse=False"
            )
        return self._batches(int(size))

    def __len__(self) -> int:
        """Returns the number of records."""
        return min(self._stop, self._table.count_past(self._stop - 1)) - self._start

    def __iter__(self) -> Iterator[Item]:
        """Iterates over the records in order."""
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
        """Returns a record for an integer, a list for several, or a `Dataset` for a slice."""
        if type(index) is not int:
            if isinstance(index, slice):
                start, stop, step = index.indices(len(self))
                if step != 1:
                    raise UsageError("a slice cannot have a step; use part, or a list of indexes")
                return self._slice(start, max(start, stop))
            if isinstance(index, (list, tuple, range)) or (
                isinstance(index, np.ndarray) and index.ndim
            ):
                return self.__getitems__(index)
            index = _as_index(index)
        position = self._position(index)
        return self._finished(self._table.record(position), position)

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Item]:
        """Fetches several records together. PyTorch's `DataLoader` calls this for each batch."""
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
        """Converts an index to a position in the table, and counts the table's shards that far."""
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
        """Decodes, nests and transforms a flat record into what the user receives."""
        if self._images is not None:
            self._decode(self._images, record, position)
        if self._nest is not None:
            record = self._nest.nested(record)
        item: Item = record if self._transform is None else self._transform(record)
        return item

    def _finished_batch(self, batch: Batch, position: int) -> dict[str, Any]:
        """Decodes and nests a flat batch into what the user receives."""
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
    """Returns a view whose records and schema use the stored keys, without nesting."""
    view = copy.copy(dataset)
    view._nest = None
    return view


def format_of(dataset: Dataset[Any]) -> Format:
    return dataset._format


def shards_of(dataset: Dataset[Any]) -> list[tuple[list[str], int]]:
    """Returns each shard's files and its number of records."""
    len(dataset)  # counts every shard
    files = ([*shard.files.values()] for shard in dataset._table.shards)
    counts = (end - start for start, end in pairwise(dataset._table.starts))
    return list(zip(files, counts, strict=True))


def columns_in(dataset: Dataset[Any]) -> dict[str, Column]:
    """Returns the columns of the dataset's schema, by key."""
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
