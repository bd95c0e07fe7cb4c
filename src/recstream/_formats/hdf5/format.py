"""HDF5: a file for each shard, with a dataset for each column."""

from __future__ import annotations

from recstream._core.encoder import Encoder
from recstream._core.rows import LARGEST_ROW
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.base import FEWER_FIELDS, Format, Shard, row_encoder
from recstream._formats.hdf5.shard import HDF5Shard
from recstream._formats.reading import ShardReader, Stored
from recstream.errors import SchemaError

_MOST_COLUMNS = 1024
_LONGEST_KEY = 1024  # bytes
_DEEPEST_KEY = 32


class HDF5(Format):
    name = "hdf5"
    suffixes = (".h5", ".hdf5")
    compressions = ("gzip",)
    seeks = True
    traits = Traits(
        largest_record=LARGEST_ROW,
        inferred_float="float64",
        wider=("int64", "float64"),
        stacks_pixels=True,
        text_has_nul=False,
    )

    def encoder(self, schema: Schema) -> Encoder:
        if len(schema.columns) > _MOST_COLUMNS:
            raise SchemaError(f"HDF5 takes at most {_MOST_COLUMNS:,} fields here; " + FEWER_FIELDS)
        keys = {column.key for column in schema.columns}
        for column in schema.columns:
            if problem := _problem_with_type(column) or _problem_with_key(column.key, keys):
                raise SchemaError(f"field {column.key!r}: {problem}")
        return row_encoder(schema, big_endian=False)

    def open_shard(self, shard: Shard) -> HDF5Shard:
        return HDF5Shard(shard)

    def reader(self, stored: Stored) -> ShardReader:
        from recstream._formats.hdf5.reader import HDF5Reader

        return HDF5Reader(stored, self.traits)


def _problem_with_type(column: Column) -> str | None:
    ragged = column.shape[:1] == (None,)
    if column.optional:
        return "HDF5 has a value in every row; drop rs.Optional, and write a stand-in value"
    if column.dtype in ("bytes", "str") and (ragged or column.sequence):
        return "h5py cannot read a varying number of blobs in a row; fix it, or join them"
    if ragged and column.sequence:
        return "HDF5 cannot vary two lengths at once; give the steps a fixed shape"
    return None


def _problem_with_key(key: str, keys: set[str]) -> str | None:
    """A slash makes a group, so that h5py finds the dataset under the key."""
    names = key.split("/")
    if len(key.encode()) > _LONGEST_KEY or len(names) > _DEEPEST_KEY:
        return f"a name has at most {_LONGEST_KEY:,} bytes and {_DEEPEST_KEY} levels; shorten it"
    if "\0" in key or {"", "."} & set(names):
        return "that is no path that HDF5 can have; rename it"
    for depth in range(1, len(names)):
        if (group := "/".join(names[:depth])) in keys:
            return f"{group!r} would be both a dataset and a group; rename one"
    return None
