"""`rs.open`, and the dataset that it returns."""

from __future__ import annotations

import copy
import json
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._fields.specs import columns_of
from recstream._formats.base import Format
from recstream._io.paths import identities
from recstream._problem import Problem
from recstream._reader.contents import Contents
from recstream._reader.found import Found
from recstream._reader.guesses import SAMPLE_SIZE
from recstream._reader.images import ImageKeys
from recstream._reader.locate import Paths, locate
from recstream._reader.table import END, Table
from recstream._wording import counted, preview, printable
from recstream.errors import CorruptDataError, UsageError


def open(
    path: Paths,
    *,
    fields: Iterable[str] | None = None,
    group: str | None = None,
    decode: bool = False,
    parse: bool = True,
    transform: Callable[[Any], Any] | None = None,
) -> Dataset:
    """Opens a TFRecord, IDX or HDF5 dataset, recstream's or another tool's, for reading.

    Args:
        path: The writer's path, a folder with one dataset, a file, a glob, or a list of those.
            Each may be a URL.
        fields: The names of the only fields to read. A name also chooses the keys below `name/`.
        group: The group of an HDF5 file that holds the records. Keys are relative to it.
        decode: Turn images into arrays of pixels.
        parse: If False, a TFRecord's payloads come as bytes.
        transform: Is given each record, and returns what to yield instead.

    Raises `IncompleteError` for a dataset that is unfinished or lacks a file, and
    `CorruptDataError`, here or while reading, for a damaged one.
    """
    if transform is not None and not callable(transform):
        raise UsageError(f"transform must be a function, not {preview(transform)}")
    sources = locate(path, group=group, fields=fields)
    for found in sources:
        found.require_whole()
    dataset = Dataset.__new__(Dataset)
    dataset._open(sources, decode, parse, transform)
    return dataset


def is_complete(path: Paths) -> bool:
    """Whether a manifest is there, with all of its files at their sizes. Reads no records."""
    try:
        sources = locate(path)
    except FileNotFoundError:
        return False
    return all(found.is_proven_whole() for found in sources)


class Dataset:
    """Records in order, read as they are asked for. `rs.open` makes one.

    It supports `len`, iteration, an index and a slice. It holds no open file, so it can be
    pickled, used after a fork, and shared by threads.
    """

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("rs.Dataset is not called directly; use rs.open(path)")

    def _open(
        self,
        sources: list[Found],
        decode: bool,
        parse: bool,
        transform: Callable[[Any], Any] | None,
    ) -> None:
        first = sources[0]
        assert first.format is not None
        _check_alike(sources)
        self._format = first.format
        shards = [shard for found in sources for shard in found.shards]
        pinned = identities([path for shard in shards for path in shard.files.values()])
        for shard in shards:
            shard.identities = {
                path: pinned[path] for path in shard.files.values() if path in pinned
            }
        parse = parse or not self._format.takes_payloads
        if not parse and (decode or any(shard.fields for shard in shards)):
            name, option = ("decode", "decode=True") if decode else ("fields", "fields")
            raise UsageError(f"{name} needs the records parsed; drop {option} or parse=False")
        filled = next((found for found in sources if found.shards), first)
        contents = Contents.of(replace(filled, shards=shards))
        self._table = Table(printable(first.path), shards, contents, parse)
        self._start, self._stop = 0, END
        self._images: ImageKeys | None = None
        self._transform = transform
        if decode and contents.columns:
            sample = islice(self._table.records(0, END), SAMPLE_SIZE)
            self._images = ImageKeys.find(self.schema or {}, sample)

    @property
    def schema(self) -> dict[str, Any] | None:
        """The declared schema, or one inferred from other tools' files. None for payloads."""
        return self._table.contents.schema()

    @property
    def files(self) -> list[str]:
        """The data files' absolute paths, in order. A part lists the whole dataset's."""
        return [path for shard in self._table.shards for path in shard.files.values()]

    @property
    def format(self) -> str:
        """One of "tfrecord", "idx" and "hdf5"."""
        return self._format.name

    @property
    def compression(self) -> str | None:
        """That of the first file as a whole, by its content: "gzip", "zlib" or None."""
        shards = self._table.shards
        return shards[0].reader.stored.compression if shards else None

    @property
    def metadata(self) -> dict[str, Any] | None:
        """What the writer was given as `metadata`."""
        # Not by `deepcopy`, which fails at half the depth that JSON can be read to.
        copied: dict[str, Any] | None = json.loads(json.dumps(self._table.contents.metadata))
        return copied

    def part(self, rank: int, world_size: int, *, drop_remainder: bool = False) -> Dataset:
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
        """The records in order, `size` at a time but for the last, as a dict of columns."""
        return self._table.batches(self._start, self._stop, size)

    def __len__(self) -> int:
        return min(self._stop, self._table.count_past(self._stop - 1)) - self._start

    def __iter__(self) -> Iterator[Any]:
        for position, record in enumerate(
            self._table.records(self._start, self._stop), self._start
        ):
            yield self._finished(record, position)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            if step != 1:
                raise UsageError("a slice of a dataset takes no step; use part, or indexes")
            return self._slice(start, max(start, stop))
        if isinstance(index, (list, range)) or getattr(index, "ndim", 0) > 0:
            return self.__getitems__(index)
        position = self._position(index)
        return self._finished(self._table.record(position), position)

    def __getitems__(self, indexes: Iterable[int]) -> list[Any]:
        positions = list(map(self._position, indexes))
        return list(map(self._finished, self._table.take(positions), positions))

    def __repr__(self) -> str:
        run = "" if self._stop == END else f", records {self._start} up to {self._stop}"
        shards = counted(len(self._table.shards), "shard")
        return f"<Dataset of {self._table.name}: {self.format}, {shards}{run}>"

    def _slice(self, start: int, stop: int) -> Dataset:
        part = copy.copy(self)
        part._start, part._stop = self._start + start, self._start + stop
        return part

    def _position(self, index: int) -> int:
        """In the table, which is then counted that far."""
        index = operator.index(index)
        position = self._start + (index + len(self) if index < 0 else index)
        if not self._start <= position < min(self._stop, self._table.count_past(position)):
            raise IndexError(f"{self._table.name} has no record {index}; it has {len(self):,}")
        return position

    def _finished(self, record: Any, position: int) -> Any:
        """What the user gets for a flat record."""
        if self._images:
            try:
                self._images.decode_record(record)
            except BadValue as bad:
                shard, row = self._table.place_of(position)
                raise CorruptDataError(Problem(bad.reason, shard.path, row)) from None
        return record if self._transform is None else self._transform(record)


def format_of(dataset: Dataset) -> Format:
    return dataset._format


def shards_of(dataset: Dataset) -> list[tuple[list[str], int]]:
    """Each one's files, and its number of records."""
    len(dataset)  # which counts them
    files = ([*shard.files.values()] for shard in dataset._table.shards)
    counts = (end - start for start, end in pairwise(dataset._table.starts))
    return list(zip(files, counts, strict=True))


def columns_in(dataset: Dataset) -> dict[str, Column]:
    """Those of its `schema`, by key."""
    return {column.key: column for column in columns_of(dataset.schema, dataset._format.traits)}


def _check_alike(sources: list[Found]) -> None:
    first = sources[0]
    for found in sources[1:]:
        same_format = found.format is first.format
        if not same_format or found.spec != first.spec:
            raise UsageError(
                printable(
                    f"{first.path} and {found.path} differ in "
                    f"{'schema' if same_format else 'format'}; open each by itself"
                )
            )
