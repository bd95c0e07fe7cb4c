"""Megatron: one field of tokens, in a pair of files for each shard."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from recstream._core.encoder import Encoder
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.base import Format, slots
from recstream._formats.megatron.header import LARGEST_DOCUMENT, MAGIC, PLACES, TOKENS, TYPES
from recstream._message import Misfit
from recstream._platform import shell_quoted
from recstream._wording import first_few, preview
from recstream.errors import RecstreamError, SchemaError

if TYPE_CHECKING:
    from recstream._formats.catalog import Split
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.writing import NewShard, ShardWriter
    from recstream._io.folder import Folder

_MOST_LISTED = 3
_DECLARE = 'declare one field such as rs.Array("int32", (None,)), or use another format'


class Megatron(Format):
    name = "megatron"
    title = "Megatron"
    suffixes = ()
    members = (TOKENS, PLACES)
    compressions = ()
    most_columns = 1
    least_shape = (None,)
    holds_extras = True
    checkpoints = True
    traits = Traits(
        largest_record=LARGEST_DOCUMENT,
        inferred_float="float32",
        wider=("int32", "int64", "float32"),
        widest_inferred_int="int32",
        ragged_arrays=True,
    )

    def check(self, columns: list[Column]) -> None:
        for column in columns:
            super().check([column])
        if columns[1:]:
            keys = first_few([preview(column.key) for column in columns])
            what = f"Megatron holds one field of tokens, and there are {len(columns):,}: {keys}"
            raise SchemaError(Misfit(what, "keep one, or use another format"))

    def misfit(self, column: Column) -> Misfit | None:
        if column.image or column.is_blob:
            what = "images" if column.image else "text" if column.dtype == "str" else "bytes"
            return Misfit(f"Megatron holds tokens, not {what}", _DECLARE)
        if len(column.shape) > 1 or not (column.shape or column.sequence):
            what = f"arrays of shape {column.shape}" if column.shape else "single numbers"
            return Misfit(f"Megatron holds lists of tokens, not {what}", _DECLARE)
        if column.dtype not in TYPES.values():
            cure = f"declare one of {', '.join(TYPES.values())}"
            return Misfit(f"Megatron has no {column.dtype}", cure)
        if column.optional:
            cure = "drop rs.Optional, and write an empty list"
            return Misfit("Megatron cannot leave a document out", cure)
        return None

    def encoder(self, schema: Schema) -> Encoder:
        from recstream._formats.megatron.tokens import TokenEncoder

        return TokenEncoder(slots(schema, schema.columns), schema.conform)

    def open_shard(self, shard: NewShard) -> ShardWriter:
        from recstream._formats.megatron.shard import PairWriter

        return PairWriter(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.megatron.reader import PairReader

        return PairReader(stored)

    def loading(self, folder: Folder, split: Split) -> dict[str, str]:
        """Writes a long run of shards as a range in braces, which the shell expands."""
        prefixes = [folder.path(each.name).rpartition(".")[0] for each in split.shards[::2]]
        words: list[str] = []
        for total, same in groupby(prefixes, lambda prefix: prefix.rpartition("-of-")[2]):
            if len(run := list(same)) <= _MOST_LISTED:
                words += map(shell_quoted, run)
            else:
                (stem, first, *_), (_, last, *_) = (run[n].rsplit("-", 3) for n in (0, -1))
                words.append(f"{shell_quoted(stem)}-{{{first}..{last}}}-of-{total}")
        return {"Megatron-LM": "--data-path " + " ".join(words)}

    def has_magic(self, head: bytes) -> bool:
        return head.startswith(MAGIC)

    def columns_of(self, shards: Iterable[ShardReader]) -> list[Column] | None:
        """If any shard has multi-sequence documents, all shards' documents are read as lists."""
        shown: list[Column] = []
        refusals: list[RecstreamError] = []
        for shard in shards:
            try:
                with suppress(OSError):  # reported when that shard is read
                    shown += shard.columns() or []
            except RecstreamError as refusal:
                refusals.append(refusal)
        if refusals and not shown:
            raise refusals[0]
        several = any(column.sequence for column in shown)
        return [replace(shown[0], sequence=several)] if shown else None
