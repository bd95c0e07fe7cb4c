"""Parquet: a file for each shard, in row groups, with the types that its readers expect."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from recstream._core.encoder import Encoder
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.base import Format, lazily, slots
from recstream._formats.conventions import Conventions
from recstream._message import Misfit

if TYPE_CHECKING:
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.writing import NewShard, ShardWriter

MAGIC = b"PAR1"
GROUP_WEIGHT = 4 * 2**20  # the weight at which a row group is full; see `Gathered`

_DEEPEST = 32  # levels of dicts and lists; Arrow cannot read a type that is twice as deep


class Parquet(Format):
    name = "parquet"
    title = "Parquet"
    suffixes = (".parquet",)
    needs_suffix = True
    compressions = ("snappy", "zstd", "gzip")
    default_compression = "snappy"
    compresses_files = False
    conventions = Conventions("image", "label", described=False, as_bytes=True)
    most_columns = 2048
    is_archive = True
    # The names written by Spark, pyarrow, Dask, DuckDB and the Hub's own conversions.
    part_names = r"(part[-.]|data_|[0-9a-f]{32}-|(?=0[0-9]{3}\.))[0-9]+([-.].+)?\.parquet"
    holds_extras = True
    checkpoints = True
    catalogs: ClassVar = {"huggingface": lazily("hub_card", "HubCard")}
    default_readers = ("huggingface",)
    traits = Traits(
        largest_record=2**30,
        inferred_float="float64",
        wider=("int64", "float64"),
        ragged_arrays=True,
        ragged_blobs=True,
        omits=True,
    )

    def piece_cost(self, compression: str | None) -> int:
        """Covers a row group's arrays, its pages, and pyarrow's working memory."""
        return 4 * GROUP_WEIGHT

    def misfit(self, column: Column) -> Misfit | None:
        groups = column.place.groups if column.place else ()
        if len(groups) + column.sequence + len(column.shape) > _DEEPEST:
            return Misfit(f"its dicts and lists are nested over {_DEEPEST} deep", "flatten some")
        if "\0" in column.key:
            return Misfit("Parquet readers do not accept NUL in a name", "rename it")
        if math.prod(column.fixed_shape) > self.traits.largest_record:
            return Misfit("a row must stay under 1 GiB", "split it")
        return None

    def encoder(self, schema: Schema) -> Encoder:
        from recstream._formats.parquet.kinds import stored_time
        from recstream._formats.parquet.rows import ParquetEncoder

        columns = schema.columns
        limits = {c.key: time.limit for c in columns if (time := stored_time(c)) and time.limit}
        return ParquetEncoder(slots(schema, columns), schema.conform, columns, limits)

    def open_shard(self, shard: NewShard) -> ShardWriter:
        from recstream._formats.parquet.shard import ParquetShard

        return ParquetShard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.parquet.reader import ParquetReader

        return ParquetReader(stored, self.traits)

    def embedded_in(
        self, shards: Iterable[ShardReader]
    ) -> tuple[list[dict[str, Any]] | None, dict[str, Any] | None]:
        from recstream._formats.parquet.reader import embedded_in

        return embedded_in(shards)

    def has_magic(self, head: bytes) -> bool:
        return head.startswith(MAGIC)
