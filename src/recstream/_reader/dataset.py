"""`rs.open`, and the dataset that it returns."""

from __future__ import annotations

import copy
import json
import operator
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from recstream._fields.base import Column
from recstream._fields.specs import columns_of
from recstream._formats.base import Format
from recstream._io.paths import identities
from recstream._problem import Problem
from recstream._reader.contents import Contents, confirm_alike
from recstream._reader.found import Found, Shard
from recstream._reader.guesses import SAMPLE_SIZE
from recstream._reader.images import ImageKeys
from recstream._reader.locate import Paths, locate
from recstream._wording import counted, preview, printable
from recstream.errors import CorruptDataError, NotIndexableError, UsageError


def open(
    path: Paths,
    *,
    decode: bool = False,
    parse: bool = True,
    transform: Callable[[Any], Any] | None = None,
) -> Dataset:
    """Opens a TFRecord, IDX or HDF5 dataset, recstream's or another tool's, for reading.

    Args:
        path: The writer's path, a folder with one dataset, a file, a glob, or a list of those.
            Each may be a URL.
        decode: Turn images into arrays of pixels.
        parse: If False, a TFRecord's payloads come as bytes.
        transform: Is given each record, and returns what to yield instead.

    Raises `IncompleteError` for a dataset that is unfinished or lacks a file, and
    `CorruptDataError`, here or while reading, for a damaged one.
    """
    if transform is not None and not callable(transform):
        raise UsageError(f"transform must be a function, not {preview(transform)}")
    sources = locate(path)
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
        self._name = printable(first.path)
        self._format = first.format
        self._shards = [shard for found in sources for shard in found.shards]
        pinned = identities(self.files)
        for shard in self._shards:
            shard.identities = {
                path: pinned[path] for path in shard.files.values() if path in pinned
            }
        first = next((found for found in sources if found.shards), first)
        self._contents = Contents.of(replace(first, shards=self._shards))
        self._starts = [0]  # of each shard that has been counted, and of the next
        self._start, self._stop = 0, sys.maxsize
        self._parse = parse or not self._format.takes_payloads
        self._images: ImageKeys | None = None
        self._transform = None  # until the sample below has been read
        if decode and not self._parse:
            raise UsageError("decode needs the records parsed; drop decode=True or parse=False")
        if decode and self._contents.columns:
            self._images = ImageKeys.find(self.schema or {}, islice(self, SAMPLE_SIZE))
        self._transform = transform

    @property
    def schema(self) -> dict[str, Any] | None:
        """The declared schema, or one inferred from other tools' files. None for payloads."""
        return self._contents.schema()

    @property
    def files(self) -> list[str]:
        """The data files' absolute paths, in order. A part lists the whole dataset's."""
        return [path for shard in self._shards for path in shard.files.values()]

    @property
    def format(self) -> str:
        """One of "tfrecord", "idx" and "hdf5"."""
        return self._format.name

    @property
    def compression(self) -> str | None:
        """That of the first file as a whole, by its content: "gzip", "zlib" or None."""
        return self._shards[0].reader.stored.compression if self._shards else None

    @property
    def metadata(self) -> dict[str, Any] | None:
        """What the writer was given as `metadata`."""
        # Not by `deepcopy`, which fails at half the depth that JSON can be read to.
        copied: dict[str, Any] | None = json.loads(json.dumps(self._contents.metadata))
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

    def __len__(self) -> int:
        self._count_past(self._stop - 1)
        return min(self._stop, self._starts[-1]) - self._start

    def __iter__(self) -> Iterator[Any]:
        if self._stop == sys.maxsize:  # all of it, which needs no counting
            for shard in self._shards:
                yield from self._read(shard, 0, shard.records)
            return
        for shard, start, end in zip(self._shards, self._starts, self._starts[1:], strict=False):
            if max(start, self._start) < min(end, self._stop):
                yield from self._read(
                    shard, max(0, self._start - start), min(end, self._stop) - start
                )

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            if step != 1:
                raise UsageError("a slice of a dataset takes no step; use part, or indexes")
            return self._slice(start, max(start, stop))
        index = operator.index(index)
        position = self._start + (index + len(self) if index < 0 else index)
        self._count_past(position)
        if not self._start <= position < min(self._stop, self._starts[-1]):
            raise IndexError(f"{self._name} has no record {index}; it has {len(self):,}")
        number = bisect_right(self._starts, position) - 1
        shard, row = self._shards[number], position - self._starts[number]
        if not shard.reader.seekable:
            raise NotIndexableError(
                f"{self._name} is compressed as a whole, so it can only be iterated; "
                "loop over it or over a part, or write it uncompressed"
            )
        (record,) = self._read(shard, row, row + 1)
        return record

    def __repr__(self) -> str:
        run = "" if self._stop == sys.maxsize else f", records {self._start} up to {self._stop}"
        shards = counted(len(self._shards), "shard")
        return f"<Dataset of {self._name}: {self.format}, {shards}{run}>"

    def _slice(self, start: int, stop: int) -> Dataset:
        part = copy.copy(self)
        part._start, part._stop = self._start + start, self._start + stop
        return part

    def _count_past(self, position: int) -> None:
        """Counts shards until they cover `position`. Threads that race only repeat the work."""
        starts = self._starts
        if len(starts) <= len(self._shards) and starts[-1] <= position:
            starts = list(starts)
            while len(starts) <= len(self._shards) and starts[-1] <= position:
                shard = self._shards[len(starts) - 1]
                confirm_alike(self._shards[0], shard)
                count = shard.reader.count() if shard.records is None else shard.records
                starts.append(starts[-1] + count)
            self._starts = max(starts, self._starts, key=len)

    def _read(self, shard: Shard, start: int, stop: int | None) -> Iterator[Any]:
        confirm_alike(self._shards[0], shard)
        columns = self._contents.columns_for(shard) if self._parse else None
        # A compressed stream has its checksum after the last record, so read on to that.
        ahead = None if stop == shard.records and not shard.reader.seekable else stop
        row = start
        for record in shard.reader.read(start, ahead, columns):
            if self._images and (problem := self._images.decode(record, shard, row)):
                raise CorruptDataError(problem)
            yield record if self._transform is None else self._transform(record)
            row += 1
        if stop is not None and row != stop:
            reason = "it does not hold the records that were counted; run `recstream verify`"
            raise CorruptDataError(Problem(reason, shard.path, row))


def format_of(dataset: Dataset) -> Format:
    return dataset._format


def shards_of(dataset: Dataset) -> list[tuple[list[str], int]]:
    """Each one's files, and its number of records."""
    len(dataset)  # which counts them
    counts = (end - start for start, end in pairwise(dataset._starts))
    return list(zip(([*shard.files.values()] for shard in dataset._shards), counts, strict=True))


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
