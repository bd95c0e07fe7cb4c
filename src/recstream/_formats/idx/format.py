"""IDX: one file for each column, with a header that is filled in last."""

from __future__ import annotations

import glob
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.rows import LARGEST_ROW, Cells, RowEncoder
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.base import (
    SHARD_TAG,
    ColumnFile,
    Format,
    Layout,
    row_encoder,
    tag_pattern,
)
from recstream._formats.conventions import ARRAYS
from recstream._formats.idx.header import LONGEST_DIMENSION, TYPE_CODES, pack_header, parse_magic
from recstream._formats.idx.mxnet import mxnet_caveats
from recstream._formats.writing import NewShard
from recstream._io.sink import Staged
from recstream._message import Misfit, spelled
from recstream._platform import flaw_of_name
from recstream.errors import UsageError

if TYPE_CHECKING:
    from recstream._formats.reading import ShardReader, Stored

_LONGEST_KEY = 64  # bytes
_OUR_FILE = re.compile(r"(.+)-[^-]+[-.]idx[0-9]+-ubyte(\.gz)?")
# As in train-images-idx3-ubyte, train_images.idx3-ubyte and images.idx3-ubyte.
_ANY_FILE = [
    re.compile(rf"{start}(?P<end>[-._]idx\d+[-._][a-z]+(\.gz)?)", re.IGNORECASE | re.DOTALL)
    for start in (
        "(?P<stem>.+)-(?P<key>[^-]+)",
        "(?P<stem>.+)_(?P<key>[^_]+)",
        "(?P<stem>)(?P<key>.+)",
    )
]


class IDX(Format):
    name = "idx"
    title = "IDX"
    version = 1
    suffixes = ()
    near_suffixes = "[.-](idx[0-9]*|ubyte)"
    conventions = replace(ARRAYS, image_mode="L")
    most_columns = 16  # each column is an open file with its own buffers
    checkpoints = True
    caveats = staticmethod(mxnet_caveats)
    compressions = ("gzip",)
    file_per_column = True
    seeks = True
    longest_member = _LONGEST_KEY + len("--idx32-ubyte")
    traits = Traits(
        largest_record=LARGEST_ROW,
        inferred_float="float64",
        wider=("int16", "int32", "float32"),
        only_int="uint8",
        ragged_lists=False,
        stacks_pixels=True,
        inferred_image="raw",
    )

    def misfit(self, column: Column) -> Misfit | None:
        if column.dtype == "bytes":
            what = "IDX holds no bytes or encoded images"
            return Misfit(what, 'declare rs.Image("raw"), or use HDF5')
        if column.dtype not in TYPE_CODES:
            cure = f"declare one of {', '.join(TYPE_CODES)}, or use HDF5"
            return Misfit(f"IDX has no {column.dtype}", cure)
        if column.optional or column.varies:
            what = "IDX needs the same shape in every record"
            return Misfit(what, "declare a fixed shape, or use TFRecord")
        key, what = column.key, "it becomes part of a file's name"
        if not key.isprintable() or set(key) & set("/\\") or len(key.encode()) > _LONGEST_KEY:
            return Misfit(what, f"use at most {_LONGEST_KEY} bytes, and no slash")
        if flaw := flaw_of_name(f"-{key}-"):
            return Misfit(f"{what}, and {flaw}", "rename it")
        return None

    def encoder(self, schema: Schema) -> Encoder:
        return row_encoder(schema, big_endian=True)

    def open_shard(self, shard: NewShard) -> _Shard:
        return _Shard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.idx.reader import IDXReader

        return IDXReader(stored)

    def file_name(self, layout: Layout, tag: str, member: str) -> str:
        return f"{layout.stem}{tag}-{member}{'.gz' if layout.compression else ''}"

    def pattern(self, layout: Layout, shards: int | None) -> str:
        tag = tag_pattern(shards)
        return f"{glob.escape(layout.stem)}{tag}-*-idx*-ubyte{'.gz' if layout.compression else ''}"

    def is_data(self, layout: Layout, columns: list[Column], name: str) -> bool:
        # An unknown field with a hyphen could be the end of another dataset's name, so exclude it.
        fields = "|".join(["[^-]+", *(re.escape(column.key) for column in columns)])
        names = rf"{re.escape(layout.stem)}({SHARD_TAG})?-({fields})-idx[0-9]+-ubyte(\.gz)?"
        return re.fullmatch(names, name) is not None

    def has_magic(self, head: bytes) -> bool:
        return parse_magic(head) is not None

    def column_file(self, name: str) -> ColumnFile | None:
        if not (match := next(filter(None, (form.fullmatch(name) for form in _ANY_FILE)), None)):
            return None
        between, end = name[match.end("stem") : match.start("key")], match["end"]
        return ColumnFile(match["stem"], match["key"], between + "*" + re.sub(r"\d+", "*", end))

    def prefix_of(self, name: str) -> str | None:
        return match[1] if (match := _OUR_FILE.fullmatch(name)) else None


class _Shard:
    def __init__(self, shard: NewShard) -> None:
        self._shard = shard
        self._rows: int = shard.saved or 0
        self._streams = {}
        whole = sum(self._cell(index)[1] for index in range(len(shard.columns)))
        for index, column in enumerate(shard.columns):
            member = f"{column.key}-idx{1 + len(column.shape)}-ubyte"
            share = self._cell(index)[1] / max(whole, 1)
            self._streams[member] = shard.stream(member, share, head_size=len(self._header(column)))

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

    def save(self) -> int:
        return self._rows

    def finish(self) -> dict[str, Staged]:
        return {
            member: stream.finish(self._header(column))
            for column, (member, stream) in zip(
                self._shard.columns, self._streams.items(), strict=True
            )
        }

    def _cell(self, index: int) -> tuple[int, int]:
        assert isinstance(self._shard.encoder, RowEncoder)
        return self._shard.encoder.places[index]

    def _header(self, column: Column) -> bytes:
        return pack_header(column.dtype, (self._rows, *column.fixed_shape))
