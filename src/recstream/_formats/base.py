"""What the writer asks of a format, and what it gives it."""

from __future__ import annotations

import abc
import glob
import re
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.values import Slot
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._pipeline.pool import Pool
from recstream._storage.sink import SMALL_BUFFER, Sink, Staged, Stream
from recstream._storage.staging import Staging

# A shard is one file or several, its *parts*. These two mean the same in every format.
DATA = "data"
INDEX = "index"


@dataclass(frozen=True)
class Layout:
    """How a dataset's files are named and compressed."""

    stem: str
    suffix: str  # the shard number goes before it
    compression: str | None
    index: bool


@dataclass(frozen=True)
class ShardFiles:
    """Opens the staged files of one shard, within the memory that is set aside for them."""

    staging: Staging
    number: int
    pool: Pool
    buffer_size: int
    window: int  # pieces that may be in compression at once

    def sink(self, part: str, buffer_size: int = SMALL_BUFFER) -> Sink:
        return self.staging.create(f"{self.number:05}.{part}", buffer_size)

    def stream(self, part: str, compression: str | None) -> Stream:
        sink = self.sink(part, self.buffer_size)
        if compression is None:
            return sink
        from recstream._storage.deflate import Deflater

        return Deflater(sink, compression, self.pool, self.window)


class ShardWriter(Protocol):
    """Writes one shard, in the I/O thread."""

    def append(self, block: Block, start: int, stop: int) -> None:
        """Takes the block's records from `start` up to `stop`. The block is then reused."""

    def finish(self) -> dict[str, Staged]:
        """Puts the shard on stable storage, and returns its files by part."""


class Format(abc.ABC):
    name: str
    suffixes: tuple[str, ...]
    compressions: tuple[str, ...]
    traits: Traits

    @abc.abstractmethod
    def encoder(self, schema: Schema) -> Encoder:
        """Raises `SchemaError` for a field that the format cannot hold."""

    @abc.abstractmethod
    def open_shard(self, layout: Layout, schema: Schema | None, files: ShardFiles) -> ShardWriter:
        """`schema` is None for payloads, and where no record came to infer it from."""

    def payload_encoder(self) -> Encoder | None:
        """The encoder for records that are bytes already, if the format takes them."""
        return None

    def file_name(self, layout: Layout, tag: str, part: str) -> str:
        """`tag` is "-00003-of-00042", or nothing if the output is not sharded."""
        return f"{layout.stem}{tag}{layout.suffix}"

    def pattern(self, layout: Layout, tag: str) -> str:
        """A glob for the data files, where `tag` is a glob too."""
        return f"{glob.escape(layout.stem)}{tag}{glob.escape(layout.suffix)}"

    def is_data(self, layout: Layout, name: str) -> bool:
        """Whether a writer with this layout, sharded or not, could have made the file `name`."""
        stem, suffix = re.escape(layout.stem), re.escape(layout.suffix)
        return re.fullmatch(f"{stem}(-[0-9]{{5,}}-of-[0-9]{{5,}})?{suffix}", name) is not None


def slots(schema: Schema, columns: list[Column]) -> list[Slot]:
    """The core's view of `columns`, which are the schema's as a format has adjusted them."""
    return [Slot(column, partial(schema.check_value, column.key)) for column in columns]
