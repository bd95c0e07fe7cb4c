"""Encodes one row group with pyarrow, as a separate file in memory."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recstream._core.heap import Pages
from recstream._fields.base import Column
from recstream._formats.parquet.arrays import Leaf, Shape
from recstream._formats.parquet.gathering import Gathered
from recstream._formats.parquet.kinds import is_packed, media_kind

SCHEMA_KEY, METADATA_KEY = "recstream.schema", "recstream.metadata"

# pyarrow's working memory is a multiple of these three sizes, not of the row group's size.
_SLICE = 128 * 1024
_PAGE = 256 * 1024
_DICTIONARY = 256 * 1024
_GZIP_LEVEL = 4  # pyarrow's default, 9, is 4 to 16 times as slow, for 1 to 5% fewer bytes
_SAMPLE = 2048  # how many numbers are sampled to judge a column
# Average bytes. Longer text rarely repeats, and its minimum and maximum would bloat the footer.
_SHORT_TEXT = 128
# Times a row group's weight, to allow for levels, a dictionary and incompressible data.
_MOST_GROWTH = 3
_MOST_PER_COLUMN = 32 * 1024  # bytes of headers, statistics and footer, excluding the column's name


class Workspace:
    """The buffers for one row group that is being written. They are reused for later groups."""

    def __init__(self, columns: list[Column]) -> None:
        self.gathered = Gathered(columns)
        self._out = memoryview(b"")

    def room(self, size: int) -> memoryview:
        """Returns an output buffer. Only the memory pages that are written become resident."""
        if not size <= len(self._out) <= 2 * size:
            self._out = memoryview(Pages(size + size // 4))
        return self._out


class GroupEncoder:
    """Encodes row groups. It is thread-safe, and its output depends only on the rows.

    Each thread keeps pyarrow's working memory for its next row group, unless `is_thrifty` is set.
    """

    def __init__(self, columns: list[Column], compression: str | None, is_thrifty: bool) -> None:
        self._shape, self._is_thrifty = Shape(columns), is_thrifty
        self._schema = self._shape.schema()
        self._paths = list(self._shape.paths(self._schema))
        self._codecs = {
            path: compression or "none" for column, path in self._paths if not media_kind(column)
        }
        self._levels = {p: _GZIP_LEVEL for p, codec in self._codecs.items() if codec == "gzip"}
        self._overhead = sum(_MOST_PER_COLUMN + 16 * len(path) for _, path in self._paths)

    def empty_file(self, spec: Any, metadata: Any) -> bytes:
        """Returns a file with no rows, whose footer has everything but the row groups.

        recstream's keys stay out of the Arrow schema, which other tools copy even when they change
        the columns.
        """
        out, schema = pa.BufferOutputStream(), self._shape.described(self._schema)
        ours = {SCHEMA_KEY: spec, METADATA_KEY: metadata}
        with pq.ParquetWriter(out, schema) as writer:
            writer.add_key_value_metadata(
                {key: json.dumps(value) for key, value in ours.items() if value is not None}
            )
        return bytes(out.getvalue())

    def encode(self, space: Workspace) -> memoryview:
        leaves = self._shape.leaves(space.gathered)
        arrays = self._shape.arrays(leaves).values()
        table = pa.Table.from_arrays(list(map(_sliced, arrays)), schema=self._schema)
        plain = [(leaves[column.key], path) for column, path in self._paths]
        small = [(leaf, path) for leaf, path in plain if _has_small_values(leaf)]
        room = space.room(_MOST_GROWTH * space.gathered.weight + self._overhead)
        out = pa.FixedSizeBufferWriter(pa.py_buffer(room))
        with pq.ParquetWriter(
            out,
            self._schema,
            compression=self._codecs,
            compression_level=self._levels,
            use_dictionary=[path for leaf, path in small if _may_repeat(leaf)],
            write_statistics=[path for leaf, path in small if not _is_listed(leaf.column)],
            data_page_size=_PAGE,
            dictionary_pagesize_limit=_DICTIONARY,
            write_page_checksum=True,
            store_schema=False,
        ) as writer:
            writer.write_table(table, row_group_size=len(table))
        if self._is_thrifty:
            pa.default_memory_pool().release_unused()
        return room[: out.tell()]


def _sliced(array: pa.Array) -> pa.ChunkedArray:
    step = max(1, len(array) * _SLICE // max(1, array.get_total_buffer_size()))
    return pa.chunked_array([array[start : start + step] for start in range(0, len(array), step)])


def _has_small_values(leaf: Leaf) -> bool:
    if leaf.column.is_blob:
        return not media_kind(leaf.column) and len(leaf.data) <= _SHORT_TEXT * leaf.blob_count
    return not is_packed(leaf.column)


def _is_listed(column: Column) -> bool:
    return column.sequence or bool(column.shape)


def _may_repeat(leaf: Leaf) -> bool:
    """Whether a dictionary is likely to save space. pyarrow finds out only by building one."""
    column = leaf.column
    if column.is_blob:
        return True
    if column.dtype.startswith("float") and _is_listed(column):
        return False
    size = np.dtype(column.dtype).itemsize
    numbers = np.frombuffer(leaf.data, f"u{size}")
    sample = np.sort(numbers[:_SAMPLE])
    # Of n draws from k equally likely values, about n * n / 2k repeat an earlier one.
    most = min(len(numbers), _DICTIONARY // max(size, 4))
    return bool(np.count_nonzero(sample[1:] == sample[:-1]) * 2 * most >= len(sample) ** 2)
