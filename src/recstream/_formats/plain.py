"""A base class for a format in plain Python, whose file is a header followed by records."""

from __future__ import annotations

import abc
import io
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

from recstream._commit.manifest import DATA
from recstream._core.block import Block
from recstream._core.decoder import ExampleDecoder
from recstream._core.encoder import Encoder
from recstream._fields.base import Column
from recstream._fields.schema import Schema
from recstream._fields.specs import Spec, stored_columns
from recstream._formats.base import Format
from recstream._formats.reading import ShardReader, Stored, content_of
from recstream._formats.tfrecord.format import TFRecord
from recstream._formats.writing import NewShard
from recstream._io.sink import Staged
from recstream._io.source import Content
from recstream._problem import Problem
from recstream.errors import CorruptDataError

Header = tuple[Spec | None, dict[str, Any] | None]  # the schema and the metadata
_AT_ONCE = 256  # records; as Python objects, tiny ones take far more memory than their bytes


class PlainFormat(Format):
    """A subclass sets `name`, `title`, `suffixes` and `magic`, and implements four methods.

    Records are dicts keyed by column, as a `ShardReader` returns them. They can hold anything that
    TFRecord can. The reading methods raise `ValueError` or `EOFError` for damaged data. Shard
    boundaries are chosen before records are packed, so `shard_size` counts each record's size as an
    Example.
    """

    magic: bytes  # the start of each file, before its header
    compressions = ("gzip",)
    checkpoints = True
    traits = TFRecord.traits

    @abc.abstractmethod
    def pack_header(self, header: Header) -> bytes: ...

    @abc.abstractmethod
    def pack_record(self, record: dict[str, Any], columns: list[Column]) -> bytes: ...

    @abc.abstractmethod
    def read_header(self, file: BinaryIO) -> Header: ...

    @abc.abstractmethod
    def read_record(self, file: BinaryIO, columns: list[Column]) -> dict[str, Any]:
        """Reads the next record. This is called only while the file has bytes left."""

    def has_magic(self, head: bytes) -> bool:
        return head.startswith(self.magic)

    def encoder(self, schema: Schema) -> Encoder:
        """Records are encoded as Examples until they reach the I/O thread."""
        return TFRecord().encoder(schema)

    def open_shard(self, shard: NewShard) -> _Writer:
        return _Writer(self, shard)

    def reader(self, stored: Stored) -> ShardReader:
        return _Reader(self, stored)


class _Writer:
    def __init__(self, format: PlainFormat, shard: NewShard) -> None:
        self._pack, self._columns = format.pack_record, shard.columns
        self._decoder = ExampleDecoder(shard.columns, strict=True)
        self._stream = shard.stream(DATA)
        if not shard.is_resumed:
            header = shard.schema.spec() if shard.schema else None, shard.metadata
            self._stream.write(format.magic + format.pack_header(header))

    def append(self, block: Block, start: int, stop: int) -> None:
        for first in range(start, stop, _AT_ONCE):
            frames, records = bytes(block.view(first, min(first + _AT_ONCE, stop))), list[Any]()
            self._decoder.decode_frames(frames, 0, len(frames), records)
            self._stream.write(b"".join(self._pack(record, self._columns) for record in records))

    def save(self) -> None:
        pass

    def finish(self) -> dict[str, Staged]:
        return {DATA: self._stream.finish()}


class _Reader(ShardReader):
    def __init__(self, format: PlainFormat, stored: Stored) -> None:
        super().__init__(stored)
        self._format, self._file = format, stored.pinned(DATA)
        # Threads that race to set this compute the same value.
        self._offsets: array[int] | None = None

    def count(self) -> int:
        if self._offsets is None:
            self._offsets = array("q", (offset for offset, _ in self._records()))
        return len(self._offsets)

    def columns(self) -> list[Column]:
        spec = self.embedded()[0]
        return stored_columns(spec, self._format.traits) if spec else []

    def embedded(self) -> Header:
        with self._open(0) as file:
            if file.read(len(self._format.magic)) != self._format.magic:
                raise ValueError(f"it does not start as {self._format.title} does")
            return self._format.read_header(file)

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Any]:
        first = min(start, self.count() - 1) if start and self.seekable else 0
        wanted = slice(start - first, None if stop is None else max(stop - first, 0))
        records = (record for _, record in islice(self._records(first), wanted.start, wanted.stop))
        if self.stored.fields is None or columns is None:
            return records
        return ({c.key: record[c.key] for c in columns if c.key in record} for record in records)

    def check(self) -> tuple[int, list[Problem]]:
        count = 0
        try:
            for _ in self._records():
                count += 1
        except CorruptDataError as error:
            return count, [replace(error.problem, record=count)]
        return count, []

    def _records(self, first: int = 0) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yields each record with its offset."""
        columns, start = self.columns(), self._offsets[first] if self._offsets and first else 0
        with self._open(start) as file:
            if not start:
                file.read(len(self._format.magic))
                self._format.read_header(file)
            while file.peek(1):
                yield file.tell(), self._format.read_record(file, columns)

    @contextmanager
    def _open(self, offset: int) -> Iterator[io.BufferedReader]:
        with self._file.open() as opened:
            content = content_of(opened, self.stored.compression)
            try:
                yield io.BufferedReader(_Raw(content, offset))
                if content.fault:
                    raise EOFError
            except CorruptDataError:
                raise
            except (ValueError, EOFError) as error:
                reason = f"{content.fault or str(error) or 'it is cut short'}; restore the file"
                raise CorruptDataError(Problem(reason, opened.path)) from None


class _Raw(io.RawIOBase):
    def __init__(self, content: Content, offset: int) -> None:
        self._content, self._offset = content, offset

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = self._content.read_at(self._offset, len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
