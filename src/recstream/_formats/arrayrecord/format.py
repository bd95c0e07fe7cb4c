"""ArrayRecord: payloads, Examples or SequenceExamples, each in a chunk of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recstream._formats.arrayrecord.layout import BLOCK, BLOCK_HEADER, MARGIN, SIGNATURE
from recstream._formats.tfrecord.format import ExampleFormat

if TYPE_CHECKING:
    from recstream._formats.catalog import Split
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.writing import NewShard, ShardWriter
    from recstream._io.folder import Folder
    from recstream._io.source import Content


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
        """One of the signature's two headers is enough, since the other may be damaged."""
        first, second = SIGNATURE[:BLOCK_HEADER], SIGNATURE[BLOCK_HEADER:]
        return head.startswith(first) or head.startswith(second, BLOCK_HEADER)

    def has_late_magic(self, content: Content, limit: int) -> bool:
        """Every finished file has a second block, whose header has its own hash."""
        from recstream._formats.arrayrecord.chunks import chunk_around

        return limit > BLOCK and chunk_around(content, BLOCK) is not None

    def loading(self, folder: Folder, split: Split) -> dict[str, str]:
        from recstream._formats.arrayrecord.loading import for_grain

        return {"Grain": for_grain(folder, split)}
