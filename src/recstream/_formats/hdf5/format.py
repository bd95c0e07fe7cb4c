"""HDF5: a file for each shard, with a dataset for each column."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

from recstream._core.encoder import Encoder
from recstream._core.rows import LARGEST_ROW
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.base import Format, row_encoder
from recstream._formats.hdf5.structures import SIGNATURE
from recstream._message import Misfit
from recstream.errors import SchemaError

if TYPE_CHECKING:
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.writing import NewShard, ShardWriter
    from recstream._io.source import Content

_LONGEST_KEY = 1024  # bytes
_DEEPEST_KEY = 32


class HDF5(Format):
    name = "hdf5"
    title = "HDF5"
    version = 1
    suffixes = (".h5", ".hdf5")
    near_suffixes = r"\.(hdf|hd5|he5)"
    most_columns = 1024
    compresses_files = False
    has_groups = True
    holds_extras = True
    compressions = ("gzip",)
    seeks = True
    checkpoints = True
    traits = Traits(
        largest_record=LARGEST_ROW,
        inferred_float="float64",
        wider=("int64", "float64"),
        stacks_pixels=True,
        text_has_nul=False,
    )

    def misfit(self, column: Column) -> Misfit | None:
        ragged = column.shape[:1] == (None,)
        if column.optional:
            what = "HDF5 needs a value in every row"
            return Misfit(what, "drop rs.Optional, and write a stand-in value")
        if ragged and column.sequence:
            return Misfit("HDF5 cannot vary two lengths at once", "give the steps a fixed shape")
        names = column.key.split("/")
        if len(column.key.encode()) > _LONGEST_KEY or len(names) > _DEEPEST_KEY:
            what = f"a name has at most {_LONGEST_KEY:,} bytes and {_DEEPEST_KEY} levels"
            return Misfit(what, "shorten it")
        if "\0" in column.key or {"", "."} & set(names):
            return Misfit("it is not a valid HDF5 path", "rename it")
        return None

    def check(self, columns: list[Column]) -> None:
        """A slash makes a group, so that h5py finds the dataset under the key."""
        super().check(columns)
        keys = dict.fromkeys(column.key for column in columns)
        for key in keys:
            for group in filter(keys.__contains__, accumulate(key.split("/")[:-1], "{}/{}".format)):
                misfit = Misfit(f"{group!r} would be both a dataset and a group", "rename one")
                raise SchemaError(f"field {key!r}: " + misfit)

    def encoder(self, schema: Schema) -> Encoder:
        return row_encoder(schema, big_endian=False)

    def open_shard(self, shard: NewShard) -> ShardWriter:
        from recstream._formats.hdf5.shard import HDF5Shard

        return HDF5Shard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.hdf5.reader import HDF5Reader

        return HDF5Reader(stored, self.traits)

    def has_magic(self, head: bytes) -> bool:
        return head.startswith(SIGNATURE)

    def has_late_magic(self, content: Content, limit: int) -> bool:
        from recstream._formats.hdf5.superblock import next_start

        offset = next_start(0)
        while offset <= limit and content.read_at(offset, len(SIGNATURE)) != SIGNATURE:
            offset = next_start(offset)
        return offset <= limit
