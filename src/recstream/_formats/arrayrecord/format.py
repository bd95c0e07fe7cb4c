"""ArrayRecord: payloads, Examples or SequenceExamples, each in a chunk of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recstream._formats.arrayrecord.layout import BLOCK_HEADER, MARGIN, SIGNATURE
from recstream._formats.tfrecord.format import ExampleFormat

if TYPE_CHECKING:
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.writing import NewShard, ShardWriter


class ArrayRecord(ExampleFormat):
    name = "arrayrecord"
    title = "ArrayRecord"
    suffixes = (".array_record",)
    compressions = ("zstd",)
    compresses_files = False
    states_count = True
    margin = MARGIN

    def open_shard(self, shard: NewShard) -> ShardWriter:
        from recstream._formats.arrayrecord.shard import Shard

        return Shard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.arrayrecord.reader import ArrayRecordReader

        return ArrayRecordReader(stored)

    def has_magic(self, head: bytes) -> bool:
        """Either of the signature's two headers will do, so that the other may be damaged."""
        first, second = SIGNATURE[:BLOCK_HEADER], SIGNATURE[BLOCK_HEADER:]
        return head.startswith(first) or head.startswith(second, BLOCK_HEADER)
