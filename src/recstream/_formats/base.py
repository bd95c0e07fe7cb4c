"""The interface through which the rest of recstream uses a file format."""

from __future__ import annotations

import abc
import glob
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from recstream._commit.manifest import DATA, Manifest
from recstream._core.encoder import Encoder
from recstream._core.rows import LARGEST_ROW, RowEncoder
from recstream._core.values import Slot
from recstream._fields.base import Column, Traits
from recstream._fields.schema import Schema
from recstream._formats.conventions import ARRAYS, Conventions
from recstream._formats.globs import letter_by_letter
from recstream._io.folder import Folder
from recstream._message import Misfit
from recstream.errors import SchemaError

if TYPE_CHECKING:
    from recstream._formats.catalog import Catalog, Split
    from recstream._formats.reading import ShardReader, Stored
    from recstream._formats.snippet import Subject
    from recstream._formats.writing import NewShard, ShardWriter
    from recstream._io.source import Content, OpenFile
    from recstream._problem import Problem

SHARD_TAG = "-[0-9]{5,}-of-[0-9]{5,}"  # a regular expression
HEAD_SIZE = 512

FormatName = Literal["tfrecord", "idx", "hdf5", "webdataset", "parquet", "arrayrecord", "megatron"]
Compression = Literal["gzip", "zlib", "zstd", "snappy"]
Reader = Literal["wids", "timm", "open_clip", "energon", "dali", "huggingface"]
READERS: tuple[str, ...] = get_args(Reader)


@dataclass(frozen=True)
class Layout:
    """How a dataset's files are named and compressed."""

    stem: str
    suffix: str  # the shard number goes before the suffix
    compression: str | None
    index: bool
    readers: frozenset[str] = frozenset()  # the loaders named in `for_readers`


class ColumnFile(NamedTuple):
    """The parts of a file's name, in a format that has one file for each column."""

    rest: str  # the dataset's name, with any shard number
    key: str
    glob: str  # appended to `rest`, this matches the files of all columns


class Format(abc.ABC):
    """A file format. Instances have no state.

    Other code checks a format's capabilities, and never its name.
    """

    name: str  # as written in the `format` option and the manifest
    title: str  # as written in messages
    suffixes: tuple[str, ...]
    # The first on-disk format version that supports this format. Formats with a lower version do
    # not treat this format's suffixes as suffixes.
    version = 2
    needs_suffix = False  # whether its usual loaders skip a file that has no suffix
    near_suffixes: str | None = None  # a regular expression for endings that suggest this format
    compressions: tuple[str, ...]
    default_compression: str | None = None
    traits: Traits
    conventions: Conventions = ARRAYS
    most_columns: int | None = None
    longest_member = 0  # the maximum number of bytes that a member adds to a file's name
    compresses_files = True  # whether compression wraps whole files, rather than data inside them
    gz_suffix = False  # whether a writer's path may end in .gz
    indexed = False  # whether it can have an `INDEX` member
    file_per_column = False
    # If a shard is several files that are read together, these are their suffixes, which all have
    # the same length. Such files are never compressed. Only the last file has the magic number; the
    # others may start with any bytes.
    members: tuple[str, ...] = ()
    least_shape: tuple[int | None, ...] = ()  # the simplest shape that a column can have
    seeks = False  # whether the writer seeks back to change bytes that it has written
    checks_records = False  # whether each record has a checksum of its own
    takes_payloads = False  # if true, files declare no columns, and records may differ
    has_groups = False  # whether a file may hold several tables, which `group` selects from
    # Whether a record's bytes depend on `NewShard.part` and on the record's position.
    numbers_records = False
    # Whether such files have uses other than datasets, and other tools number them without a total.
    # If there is no manifest, `salvage` copies their records byte for byte, and a converter never
    # replaces such a file.
    is_archive = False
    # A regular expression for the names of the files that other tools write into a folder as one
    # dataset. Its first group is the prefix that the names share.
    part_names: str | None = None
    holds_extras = False  # whether another tool's file may hold more than its columns
    checkpoints = False  # whether its `ShardWriter` implements `save`
    # Returns the ways in which a well-known loader would fail on valid output. The arguments are
    # the compression, the columns, and the number of records in the largest shard.
    caveats: Callable[[str | None, list[Column], int], list[str]] | None = None
    # The catalog for each loader that reads whole folders, by the loader's name. See `lazily`.
    catalogs: ClassVar[Mapping[str, Callable[[Folder], Catalog]]] = {}
    default_readers: tuple[str, ...] = ()  # the catalogs to write if `for_readers` is not given

    @property
    def records_differ(self) -> bool:
        """Whether files declare no columns, so that columns are guessed from the first records."""
        return self.takes_payloads

    @property
    def states_count(self) -> bool:
        """Whether a file's records can be counted without reading them all."""
        return not self.records_differ

    def piece_cost(self, compression: str | None) -> int:
        """The memory needed for each piece in a `NewShard.window`, or 0 if no window is used."""
        if compression is None:
            return 0
        from recstream._io.deflate import PIECE_COST

        return PIECE_COST

    def open_files(self, layout: Layout) -> int:
        """The maximum number of a shard's files that are open for writing at once."""
        return 1 + layout.index

    def misfit(self, column: Column) -> Misfit | None:
        """Returns the reason why the format cannot store `column`, or None if it can."""
        return None

    def holds(
        self, dtype: str, shape: tuple[int | None, ...] | None = None, optional: bool = False
    ) -> bool:
        """Whether the format can store such a column. Without `shape`, checks only the type."""
        shape = self.least_shape if shape is None else shape
        return self.misfit(Column("x", dtype, shape, optional=optional)) is None

    def check(self, columns: list[Column]) -> None:
        if self.most_columns is not None and len(columns) > self.most_columns:
            what = f"{self.title} takes at most {self.most_columns:,} fields"
            raise SchemaError(Misfit(what, "gather some in an rs.Array"))
        for column in columns:
            if misfit := self.misfit(column):
                raise SchemaError(f"field {column.key!r}: " + misfit)

    @abc.abstractmethod
    def encoder(self, schema: Schema) -> Encoder:
        """Returns the record encoder. The schema's columns must have passed `check`."""

    @abc.abstractmethod
    def open_shard(self, shard: NewShard) -> ShardWriter:
        """Opens the shard's files in the staging folder, and returns their writer."""

    @abc.abstractmethod
    def reader(self, stored: Stored) -> ShardReader:
        """Returns a shard's reader. Import the reader's module here, so writers start faster."""

    def payload_encoder(self) -> Encoder | None:
        """Returns the encoder for records that are already bytes, if `takes_payloads` is set."""
        return None

    def whole_encoder(self) -> Encoder | None:
        """Returns the encoder for the raw records that `salvage` yields when given no columns."""
        return self.payload_encoder()

    def check_together(
        self, dataset: str, shards: list[ShardReader], proven: Collection[str], is_declared: bool
    ) -> list[Problem]:
        """Checks the intact shards of `dataset` against each other and their sidecar files.

        `proven` lists the files whose checksums are in a manifest. `is_declared` says whether the
        manifest has a schema.
        """
        return []

    def dataset_files(self, name: str, manifest: Manifest) -> dict[str, bytes]:
        """Returns small files that describe the whole dataset, to be published as attachments."""
        return {}

    def loading(self, folder: Folder, split: Split) -> dict[str, str]:
        """Returns, for each loader, code that loads the dataset without a catalog or recstream."""
        return {}

    def tensorflow_snippet(self, subject: Subject) -> str | None:
        """Returns a program that uses TensorFlow's own reader, or None if there is none."""
        return None

    @abc.abstractmethod
    def has_magic(self, head: bytes) -> bool:
        """Whether `head`, a file's first `HEAD_SIZE` bytes or fewer, identifies this format."""

    def has_late_magic(self, content: Content, limit: int) -> bool:
        """Whether the magic number occurs later in the file, at an offset up to `limit`."""
        return False

    def has_damaged_start(self, file: OpenFile) -> bool:
        """Whether a file without the magic number is clearly of this format, and uncompressed."""
        return False

    def embedded_in(
        self, shards: Iterable[ShardReader]
    ) -> tuple[list[dict[str, Any]] | None, dict[str, Any] | None]:
        """Returns the schema and metadata stored in `shards`, which must not be empty.

        This is used for a dataset that has no manifest.
        """
        return next(iter(shards)).embedded()

    def columns_of(self, shards: Iterable[ShardReader]) -> list[Column] | None:
        """Returns the columns of files that another tool wrote."""
        return next((shard.columns() or None for shard in shards), None)

    def surveyed(self, shards: Iterable[ShardReader]) -> list[Column] | None:
        """Scans all records for columns that fit them. Returns None if `columns_of` will do."""
        return None

    def compression_hint(self, compression: str | None) -> str | None:
        """Says how to configure a loader when a file's name does not show its compression."""
        return None

    def column_file(self, name: str) -> ColumnFile | None:
        """Parses the name of a column's file, as any tool spells it. Returns None otherwise."""
        return None

    def prefix_of(self, name: str) -> str | None:
        """If `name` looks like one of our column files, returns the path that was meant."""
        return None

    def files_by_key(self, columns: list[Column], paths: Iterable[str]) -> dict[str, str]:
        """Builds `Stored.files` from a shard's data files, given in the manifest's order."""
        if self.members:
            return {path.rpartition(".")[2]: path for path in paths}
        keys = [column.key for column in columns] if self.file_per_column else [DATA]
        return dict(zip(keys, paths, strict=False))

    def file_name(self, layout: Layout, tag: str, member: str) -> str:
        """Names a member's file. `tag` is like "-00003-of-00042", or empty if unsharded."""
        return f"{layout.stem}{tag}{f'.{member}' if self.members else layout.suffix}"

    def pattern(self, layout: Layout, shards: int | None) -> str:
        """A glob for the data files. `shards` is None if the output is not sharded."""
        suffix = self.members_glob or glob.escape(layout.suffix)
        return f"{glob.escape(layout.stem)}{tag_pattern(shards)}{suffix}"

    @property
    def members_glob(self) -> str:
        return letter_by_letter([f".{member}" for member in self.members])

    def is_data(self, layout: Layout, columns: list[Column], name: str) -> bool:
        """Whether a writer with this layout, sharded or not, could have made the file `name`."""
        stem, suffix = re.escape(layout.stem), re.escape(layout.suffix)
        suffix = rf"\.({'|'.join(self.members)})" if self.members else suffix
        return re.fullmatch(f"{stem}({SHARD_TAG})?{suffix}", name) is not None


def lazily(module: str, name: str) -> Callable[[Folder], Catalog]:
    """Returns a factory that imports a `Catalog` on first use, since few writers need one."""
    return lambda folder: getattr(import_module(f"{__package__}.{module}"), name)(folder)


def shard_tag(number: int, shards: int) -> str:
    return f"-{number:0{max(5, len(str(shards)))}}-of-{shards:05}"


def tag_pattern(shards: int | None) -> str:
    return "" if shards is None else re.sub("[0-9]", "?", shard_tag(0, shards))


def slots(schema: Schema, columns: list[Column]) -> list[Slot]:
    """Returns the core's slots for `columns`: the schema's columns, as adjusted by a format."""
    return [
        Slot(
            column,
            partial(schema.make_plain, column.key),
            partial(schema.note_coarse, column.key) if column.key in schema.watched else None,
        )
        for column in columns
    ]


def row_encoder(schema: Schema, big_endian: bool) -> RowEncoder:
    """The encoder of a format that stores columns."""
    for column in schema.columns:
        size = 8 if column.is_blob else np.dtype(column.dtype).itemsize
        if size * math.prod(length or 1 for length in column.shape) > LARGEST_ROW:
            raise SchemaError(
                f"field {column.key!r}: " + Misfit("a row must stay under 2 GiB", "split it")
            )
    return RowEncoder(slots(schema, schema.columns), schema.conform, big_endian)
