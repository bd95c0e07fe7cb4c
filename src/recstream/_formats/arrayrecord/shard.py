"""Writes an ArrayRecord file, with a chunk for each record."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

from recstream._commit.manifest import DATA
from recstream._core.block import Block
from recstream._formats.arrayrecord import layout
from recstream._formats.arrayrecord.highway import highway_hash
from recstream._formats.arrayrecord.laying import Laying, block_header, chunk_header, end_of
from recstream._formats.arrayrecord.layout import BLOCK, BLOCK_HEADER, HEADER, MARGIN
from recstream._formats.writing import NewShard
from recstream._io.sink import Buffer, Staged

if TYPE_CHECKING:
    from recstream._formats.arrayrecord.compressing import Compressor

# The options as array_record writes them. Grain reads the group size from this string.
_OPTIONS = "group_size:1,transpose:false,pad_to_block_boundary:false,{},max_parallelism:1"


class Shard:
    """Needs no saved state, since its files hold everything after a checkpoint."""

    def __init__(self, shard: NewShard) -> None:
        self._sink = shard.sink(DATA, shard.buffer_size)
        self._entries, self._entry_sizes = shard.scratch("entries"), shard.scratch("sizes")
        self._compressor: Compressor | None = None
        self._codec = "uncompressed"
        if shard.layout.compression:
            from recstream._formats.arrayrecord import compressing

            self._compressor = compressing.Compressor(shard.pool, shard.window)
            self._codec = f"zstd:{compressing.LEVEL}"
        if not shard.is_resumed:
            self._sink.write(layout.SIGNATURE)

    def append(self, block: Block, start: int, stop: int) -> None:
        if self._compressor is None:
            edges = memoryview(block.edges(start, stop)).cast("q")
            self._lay(block.view(0, stop), edges, MARGIN, None)
        else:
            for piece in self._compressor.add(block, start, stop):
                self._lay(*piece)

    def save(self) -> None:
        self._lay_the_pending()

    def finish(self) -> dict[str, Staged]:
        self._lay_the_pending()
        footer = self._sink.size
        self._write_footer()
        self._pad()
        postscript = _number(layout.FOOTER_TAG, footer) + _number(layout.MAGIC_TAG, layout.MAGIC)
        data = bytes([0, 3, *[len(postscript)] * 3]) + postscript * 3
        self._write_chunk(lambda: [data], len(data), layout.RECORDS, 3, 3 * len(postscript))
        self._pad()
        return {DATA: self._sink.finish()}

    def _lay(self, data: Buffer, edges: Any, margin: int, plain: Any) -> None:
        laying = Laying(data, edges, margin, plain, self._sink.size)
        self._sink.write_with(laying.size, laying.fill)
        self._entries.write(laying.entries)
        self._entry_sizes.write(laying.entry_sizes)

    def _lay_the_pending(self) -> None:
        for piece in self._compressor.drain() if self._compressor else ():
            self._lay(*piece)

    def _write_footer(self) -> None:
        """The footer is never compressed. Readers accept that, as each chunk names its codec."""
        entries, sizes = self._entries, self._entry_sizes
        numbers = {layout.VERSION_TAG: layout.VERSION}
        numbers |= {layout.CHUNKS_TAG: sizes.size, layout.RECORDS_TAG: sizes.size}
        options = _string(layout.OPTIONS_TAG, _OPTIONS.format(self._codec).encode())
        stated = b"".join(_number(tag, number) for tag, number in numbers.items())
        first = _string(layout.METADATA, stated + options)
        first_size = _varint(len(first))
        start = b"\0" + _varint(len(first_size) + sizes.size) + first_size
        plain = len(first) + entries.size
        self._write_chunk(
            lambda: chain([start], sizes.pieces(), [first], entries.pieces()),
            len(start) + sizes.size + plain,
            layout.RECORDS,
            1 + sizes.size,
            plain,
        )

    def _pad(self) -> None:
        if room := -self._sink.size % BLOCK:
            length = room - HEADER + (BLOCK - BLOCK_HEADER) * (room < HEADER)
            self._write_chunk(lambda: [bytes(length)], length, layout.PADDING, 0, 0)

    def _write_chunk(
        self, data: Callable[[], Iterable[Buffer]], length: int, type: int, records: int, plain: int
    ) -> None:
        """The data's hash comes before it, so `data` is called twice."""
        sink, start = self._sink, self._sink.size
        end = end_of(start, HEADER + length)
        header = chunk_header(length, highway_hash(data()), type, records, plain)
        for piece in chain([header], data()):
            rest = memoryview(piece)
            while rest:
                if sink.size % BLOCK == 0:
                    sink.write(block_header(sink.size, start, end))
                room = -sink.size % BLOCK
                sink.write(rest[:room])
                rest = rest[room:]


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def _number(tag: int, number: int) -> bytes:
    return bytes([tag]) + _varint(number)


def _string(tag: int, content: bytes) -> bytes:
    return _number(tag, len(content)) + content
