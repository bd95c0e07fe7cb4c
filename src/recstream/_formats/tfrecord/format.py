"""TFRecord: frames of payloads, Examples or SequenceExamples, and DALI's index of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

from recstream._commit.manifest import DATA, INDEX
from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.example import LARGEST_EXAMPLE, ExampleEncoder, PayloadEncoder
from recstream._core.scan import HEAD_SIZE, OVERHEAD, stated_length
from recstream._core.values import Slot
from recstream._failures import BadValue
from recstream._fields.base import Column, Traits
from recstream._fields.blobs import plain_bytes, plain_text, view_of
from recstream._fields.schema import Schema
from recstream._formats.base import Format, lazily, slots
from recstream._formats.conventions import EXAMPLES
from recstream._formats.writing import NewShard
from recstream._io.sink import Staged
from recstream._wording import preview

if TYPE_CHECKING:
    from recstream._formats.catalog import Split
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.snippet import Subject
    from recstream._io.folder import Folder
    from recstream._io.source import OpenFile

_INDEX_LINES_AT_ONCE = 4096


def as_stored(columns: list[Column]) -> list[Column]:
    """Stores float64 as bytes to keep it exact, since a FloatList is float32."""
    return [replace(each, as_bytes=True) if each.dtype == "float64" else each for each in columns]


class ExampleFormat(Format):
    """A format that stores payloads, Examples or SequenceExamples, each with a checksum."""

    # The number of zero bytes before each record in a block; with 0, a block holds TFRecord frames.
    margin = 0
    conventions = EXAMPLES
    checks_records = True
    takes_payloads = True
    checkpoints = True
    catalogs: ClassVar = {"tfds": lazily("tfrecord.tfds", "TFDS")}
    traits = Traits(
        largest_listed_int=2**63 - 1,
        largest_record=LARGEST_EXAMPLE,
        inferred_float="float32",
        wider=("int64", "float32"),
        ragged_arrays=True,
        ragged_blobs=True,
        omits=True,
    )

    def encoder(self, schema: Schema) -> Encoder:
        return ExampleEncoder(slots(schema, as_stored(schema.columns)), schema.conform, self.margin)

    def payload_encoder(self, text: bool = False) -> Encoder:
        """With `text`, a `str` is also accepted as a payload, as in TensorFlow's writer."""
        slot = Slot(Column("payload", "bytes"), partial(_plain_payload, text))
        return PayloadEncoder([slot], None, self.margin)

    def columns_of(self, shards: Iterable[ShardReader]) -> list[Column] | None:
        from recstream._formats.tfrecord.sample import columns_of

        return columns_of(shards)


class TFRecord(ExampleFormat):
    name = "tfrecord"
    title = "TFRecord"
    version = 1
    suffixes = (".tfrecord", ".tfrecords", ".tfrec", ".record")
    compressions = ("gzip", "zlib")
    indexed = True
    gz_suffix = True

    def open_shard(self, shard: NewShard) -> _Shard:
        return _Shard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.tfrecord.reader import TFRecordReader

        return TFRecordReader(stored)

    def has_magic(self, head: bytes) -> bool:
        return stated_length(head[:HEAD_SIZE]) is not None

    def has_damaged_start(self, file: OpenFile) -> bool:
        second = OVERHEAD + int.from_bytes(file.read_at(0, 8), "little")
        return second == file.size or self.has_magic(file.read_at(second, HEAD_SIZE))

    def tensorflow_snippet(self, subject: Subject) -> str:
        from recstream._formats.tfrecord.snippet import for_tensorflow

        return for_tensorflow(subject)

    def loading(self, folder: Folder, split: Split) -> dict[str, str]:
        from recstream._formats.tfrecord.dali import loading

        return loading(folder, split)

    def compression_hint(self, compression: str | None) -> str:
        return f'give TensorFlow\'s reader compression_type="{(compression or "").upper()}"'


class _Shard:
    def __init__(self, shard: NewShard) -> None:
        self._streams = {DATA: shard.stream(DATA)}
        if shard.layout.index:
            self._streams[INDEX] = shard.sink(INDEX)
        self._size: int = shard.saved or 0

    def append(self, block: Block, start: int, stop: int) -> None:
        frames = block.view(start, stop)
        self._streams[DATA].write(frames, block.checksum(start, stop))
        if INDEX in self._streams:
            shift = self._size - block.offset(start)
            for first in range(start, stop, _INDEX_LINES_AT_ONCE):
                edges = map(block.offset, range(first, min(first + _INDEX_LINES_AT_ONCE, stop) + 1))
                lines = [
                    b"%d %d\n" % (begin + shift, end - begin) for begin, end in pairwise(edges)
                ]
                self._streams[INDEX].write(b"".join(lines))
        self._size += len(frames)

    def save(self) -> int:
        return self._size

    def finish(self) -> dict[str, Staged]:
        return {member: stream.finish() for member, stream in self._streams.items()}


def _plain_payload(text: bool, record: object) -> bytes | memoryview:
    if text and isinstance(record, str):
        return plain_text(record).encode()
    if view_of(record) is None:
        raise BadValue(
            f"this writer takes bytes-like payloads, and got {preview(record)}; serialise it, "
            "or write mappings with a separate RecordWriter"
        )
    return plain_bytes(record)
