"""IDX: a file for each column, with a header that is completed last."""

from __future__ import annotations

import glob
import re

from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.rows import LARGEST_ROW, Cells, RowEncoder
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.base import (
    FEWER_FIELDS,
    SHARD_TAG,
    Format,
    Layout,
    Shard,
    row_encoder,
    tag_pattern,
)
from recstream._formats.idx.header import LONGEST_DIMENSION, TYPE_CODES, pack_header
from recstream._formats.idx.mxnet import mxnet_caveats
from recstream._formats.reading import ShardReader, Stored
from recstream._io.sink import Staged
from recstream._message import spelled
from recstream._platform import flaw_of_name
from recstream.errors import SchemaError, UsageError

# Each is an open file with buffers of its own.
_MOST_COLUMNS = 16
_LONGEST_KEY = 64  # bytes


class IDX(Format):
    name = "idx"
    suffixes = ()
    compressions = ("gzip",)
    file_per_column = True
    seeks = True
    longest_part = _LONGEST_KEY + len("--idx32-ubyte")
    traits = Traits(
        largest_record=LARGEST_ROW,
        inferred_float="float64",
        wider=("int16", "int32", "float32"),
        only_int="uint8",
        ragged_lists=False,
        stacks_pixels=True,
        inferred_image="raw",
    )

    def encoder(self, schema: Schema) -> Encoder:
        if len(schema.columns) > _MOST_COLUMNS:
            raise SchemaError(
                f"IDX has a file for each field, and takes at most {_MOST_COLUMNS}; " + FEWER_FIELDS
            )
        for column in schema.columns:
            if problem := _problem(column):
                raise SchemaError(f"field {column.key!r}: {problem}")
        return row_encoder(schema, big_endian=True)

    def open_shard(self, shard: Shard) -> _Shard:
        return _Shard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.idx.reader import IDXReader

        return IDXReader(stored)

    def file_name(self, layout: Layout, tag: str, part: str) -> str:
        return f"{layout.stem}{tag}-{part}{'.gz' if layout.compression else ''}"

    def pattern(self, layout: Layout, shards: int | None) -> str:
        tag = tag_pattern(shards)
        return f"{glob.escape(layout.stem)}{tag}-*-idx*-ubyte{'.gz' if layout.compression else ''}"

    def is_data(self, layout: Layout, columns: list[Column], name: str) -> bool:
        # With a hyphen, a field that is not ours may be the end of another dataset's name.
        fields = "|".join(["[^-]+", *(re.escape(column.key) for column in columns)])
        names = rf"{re.escape(layout.stem)}({SHARD_TAG})?-({fields})-idx[0-9]+-ubyte(\.gz)?"
        return re.fullmatch(names, name) is not None

    def caveats(self, layout: Layout, columns: list[Column], most_records: int) -> list[str]:
        arrays = {c.key: (c.dtype, (most_records, *c.fixed_shape)) for c in columns}
        return mxnet_caveats(arrays, bool(layout.compression))


class _Shard:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._rows = 0
        self._streams = {}
        whole = sum(self._cell(index)[1] for index in range(len(shard.columns)))
        for index, column in enumerate(shard.columns):
            part = f"{column.key}-idx{1 + len(column.shape)}-ubyte"
            share = self._cell(index)[1] / max(whole, 1)
            self._streams[part] = shard.stream(part, share, head_size=len(self._header(column)))

    def append(self, block: Block, start: int, stop: int) -> None:
        self._rows += stop - start
        if self._rows > LONGEST_DIMENSION:
            raise UsageError(
                f"an IDX file holds at most {LONGEST_DIMENSION:,} records; "
                + spelled("pass {shard_records}")
            )
        for index, stream in enumerate(self._streams.values()):
            cells = Cells(block, start, stop, self._cell(index))
            stream.write_with(cells.size, cells.copy)

    def finish(self) -> dict[str, Staged]:
        return {
            part: stream.finish(self._header(column))
            for column, (part, stream) in zip(
                self._shard.columns, self._streams.items(), strict=True
            )
        }

    def _cell(self, index: int) -> tuple[int, int]:
        assert isinstance(self._shard.encoder, RowEncoder)
        return self._shard.encoder.cell(index)

    def _header(self, column: Column) -> bytes:
        return pack_header(column.dtype, (self._rows, *column.fixed_shape))


def _problem(column: Column) -> str | None:
    if column.dtype == "bytes":
        return 'IDX holds no bytes or encoded images; declare rs.Image("raw"), or use HDF5'
    if column.dtype not in TYPE_CODES:
        return f"IDX has no {column.dtype}; declare one of {', '.join(TYPE_CODES)}, or use HDF5"
    if column.optional or column.varies:
        return "IDX has the same shape in every record; declare a fixed one, or use TFRecord"
    key = column.key
    if not key.isprintable() or set(key) & set("/\\") or len(key.encode()) > _LONGEST_KEY:
        return f"it becomes part of a file's name; use at most {_LONGEST_KEY} bytes, and no slash"
    if flaw := flaw_of_name(f"-{key}-"):
        return f"it becomes part of a file's name, and {flaw}; rename it"
    return None
