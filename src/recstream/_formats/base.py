"""What the writer asks of a format, and what it gives it."""

from __future__ import annotations

import abc
import glob
import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from recstream._commit.staging import Staging
from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.rows import LARGEST_ROW, RowEncoder
from recstream._core.values import Slot
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.reading import ShardReader, Stored
from recstream._io.folder import ALIGNMENT
from recstream._io.sink import SMALL_BUFFER, Sink, Staged, Stream
from recstream._message import Advice, spelled
from recstream._pipeline.pool import Pool
from recstream.errors import SchemaError

# A shard is one file or several, its *parts*. These two mean the same in every format.
DATA = "data"
INDEX = "index"
SHARD_TAG = "-[0-9]{5,}-of-[0-9]{5,}"  # a regular expression
FEWER_FIELDS = Advice("gather some in an rs.Array", spelled('use {format="tfrecord"}'))


@dataclass(frozen=True)
class Layout:
    """How a dataset's files are named and compressed."""

    stem: str
    suffix: str  # the shard number goes before it
    compression: str | None
    index: bool


@dataclass(frozen=True)
class Shard:
    """What a shard is to hold, and the means to stage it within the memory set aside for that."""

    number: int
    layout: Layout
    schema: Schema | None  # None for payloads, and where no record came to infer it from
    encoder: Encoder | None
    metadata: dict[str, Any] | None
    staging: Staging
    pool: Pool
    buffer_size: int
    window: int  # pieces that may be in compression at once
    marked: bool  # whether checksums must be fine enough to place damage

    @property
    def columns(self) -> list[Column]:
        return self.schema.columns if self.schema else []

    def sink(self, part: str, buffer_size: int = SMALL_BUFFER) -> Sink:
        return self.staging.create(f"{self.number:05}.{part}", buffer_size, self.marked)

    def stream(self, part: str, share: float = 1, head_size: int = 0) -> Stream:
        """A file with the layout's compression, and that `share` of the memory."""
        buffer_size = int(self.buffer_size * share) // ALIGNMENT * ALIGNMENT
        sink = self.sink(part, max(buffer_size, SMALL_BUFFER))
        if self.layout.compression is None:
            sink.write(bytes(head_size))
            return sink
        from recstream._io.deflate import Deflater

        window = round(self.window * share)
        return Deflater(sink, self.layout.compression, self.pool, window, head_size)


class ShardWriter(Protocol):
    """Writes one shard, in the I/O thread."""

    def append(self, block: Block, start: int, stop: int) -> None:
        """Takes the block's records from `start` up to `stop`.

        The block is used again as soon as no view of it is left.
        """

    def finish(self) -> dict[str, Staged]:
        """Puts the shard on stable storage, and returns its files by part."""


class Format(abc.ABC):
    """A file format. It has no state, so `FORMATS` holds one of each."""

    name: str
    suffixes: tuple[str, ...]
    compressions: tuple[str, ...]
    traits: Traits
    longest_part = 0  # the most bytes that a part adds to a file's name
    indexed = False  # whether it can have an `INDEX` part
    file_per_column = False
    seeks = False  # whether it goes back to change bytes that it has written
    checks_records = False  # whether each record has a checksum of its own

    @abc.abstractmethod
    def encoder(self, schema: Schema) -> Encoder:
        """Raises `SchemaError` for a field that the format cannot hold."""

    @abc.abstractmethod
    def open_shard(self, shard: Shard) -> ShardWriter:
        """Starts the shard's files in its staging."""

    @abc.abstractmethod
    def reader(self, stored: Stored) -> ShardReader:
        """Imports its reader only now, so that a writer starts sooner."""

    def payload_encoder(self) -> Encoder | None:
        """The encoder for records that are bytes already, if the format takes them."""
        return None

    def file_name(self, layout: Layout, tag: str, part: str) -> str:
        """`tag` is "-00003-of-00042", or nothing if the output is not sharded."""
        return f"{layout.stem}{tag}{layout.suffix}"

    def pattern(self, layout: Layout, shards: int | None) -> str:
        """A glob for the data files. `shards` is None if the output is not sharded."""
        return f"{glob.escape(layout.stem)}{tag_pattern(shards)}{glob.escape(layout.suffix)}"

    def is_data(self, layout: Layout, columns: list[Column], name: str) -> bool:
        """Whether a writer with this layout, sharded or not, could have made the file `name`."""
        stem, suffix = re.escape(layout.stem), re.escape(layout.suffix)
        return re.fullmatch(f"{stem}({SHARD_TAG})?{suffix}", name) is not None

    def caveats(self, layout: Layout, columns: list[Column], most_records: int) -> list[str]:
        """How a well-known consumer would fail on sound output. `most_records` is per shard."""
        return []


def shard_tag(number: int, shards: int) -> str:
    return f"-{number:0{max(5, len(str(shards)))}}-of-{shards:05}"


def tag_pattern(shards: int | None) -> str:
    return "" if shards is None else re.sub("[0-9]", "?", shard_tag(0, shards))


def slots(schema: Schema, columns: list[Column]) -> list[Slot]:
    """The core's view of `columns`, which are the schema's as a format has adjusted them."""
    return [
        Slot(
            column,
            partial(schema.make_plain, column.key),
            partial(schema.note_coarse, column.key) if column.key in schema.watched else None,
        )
        for column in columns
    ]


def row_encoder(schema: Schema, big_endian: bool) -> RowEncoder:
    """The encoder of a format that stores columns."""
    for column in schema.columns:
        size = 8 if column.dtype in ("bytes", "str") else np.dtype(column.dtype).itemsize
        if size * math.prod(length or 1 for length in column.shape) > LARGEST_ROW:
            raise SchemaError(f"field {column.key!r}: a row must stay under 2 GiB; split it")
    return RowEncoder(slots(schema, schema.columns), schema.conform, big_endian)
