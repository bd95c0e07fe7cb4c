"""All that the rest of recstream may ask of a format, and what a writer gives it."""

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
    suffix: str  # the shard number goes before it
    compression: str | None
    index: bool
    readers: frozenset[str] = frozenset()  # as `for_readers` has them


class ColumnFile(NamedTuple):
    """A file's name, if each column has a file."""

    rest: str  # the dataset's name, with any shard number
    key: str
    glob: str  # after `rest`, for the files of all columns


class Format(abc.ABC):
    """A file format. It has no state. Other code asks what it can do, never what it is called."""

    name: str  # as the `format` option and the manifest have it
    title: str  # as prose has it
    suffixes: tuple[str, ...]
    version = 2  # the first format version that has it; to older formats, its suffixes are none
    needs_suffix = False  # whether its usual consumers pass over a file that has none
    near_suffixes: str | None = None  # a regular expression for endings that suggest it
    compressions: tuple[str, ...]
    default_compression: str | None = None
    traits: Traits
    conventions: Conventions = ARRAYS
    most_columns: int | None = None
    longest_member = 0  # the most bytes that a member adds to a file's name
    compresses_files = True  # whether compression is of whole files, rather than within them
    gz_suffix = False  # whether a writer's path may end in .gz
    indexed = False  # whether it can have an `INDEX` member
    file_per_column = False
    # If a shard is several files that are read together, the suffix of each, all of one length.
    # None is compressed, and only the last has the magic: the others may start with anything.
    members: tuple[str, ...] = ()
    least_shape: tuple[int | None, ...] = ()  # the simplest that a column can have
    seeks = False  # whether it goes back to change bytes that it has written
    checks_records = False  # whether each record has a checksum of its own
    takes_payloads = False  # if so its files state no columns, and records may differ
    has_groups = False  # whether a file may hold several tables, of which `group` picks one
    numbers_records = False  # whether a record's bytes depend on its `NewShard.part` and its place
    # Whether its files have other uses too, and other tools number them with no total. Without a
    # manifest, `salvage` copies its records whole, and a converter never replaces one.
    is_archive = False
    # A regular expression for the files that other tools write into a folder as one dataset. Its
    # first group is the start that they share.
    part_names: str | None = None
    holds_extras = False  # whether another tool's file may hold more than its columns
    salvages = False  # whether a damaged file can be; an unfinished run always can
    checkpoints = False  # whether its `ShardWriter` can `save`
    # How a well-known consumer would fail on sound output, given the compression, the columns
    # and the most records in a shard.
    caveats: Callable[[str | None, list[Column], int], list[str]] | None = None
    # By the name of a consumer that reads whole folders. See `lazily`.
    catalogs: ClassVar[Mapping[str, Callable[[Folder], Catalog]]] = {}
    default_readers: tuple[str, ...] = ()  # of those, if `for_readers` is not given

    @property
    def records_differ(self) -> bool:
        """Whether its files state no columns, so that those of the first records are a guess."""
        return self.takes_payloads

    @property
    def states_count(self) -> bool:
        """Whether its records can be counted without reading through them."""
        return not self.records_differ

    def piece_cost(self, compression: str | None) -> int:
        """The memory that each piece of a `NewShard.window` takes. With 0 there is no window."""
        if compression is None:
            return 0
        from recstream._io.deflate import PIECE_COST

        return PIECE_COST

    def open_files(self, layout: Layout) -> int:
        """The most members of a shard that are written at once."""
        return 1 + layout.index

    def misfit(self, column: Column) -> Misfit | None:
        """Why it cannot hold that column."""
        return None

    def holds(
        self, dtype: str, shape: tuple[int | None, ...] | None = None, optional: bool = False
    ) -> bool:
        """With no `shape`, whether it has that type at all."""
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
        """For columns that have passed `check`."""

    @abc.abstractmethod
    def open_shard(self, shard: NewShard) -> ShardWriter:
        """Starts the shard's files in its staging."""

    @abc.abstractmethod
    def reader(self, stored: Stored) -> ShardReader:
        """Imports its reader only now, so that a writer starts sooner."""

    def payload_encoder(self) -> Encoder | None:
        """The encoder for records that are bytes already, if it `takes_payloads`."""
        return None

    def whole_encoder(self) -> Encoder | None:
        """For the records that a reader's `salvage` gives without columns, if those are bytes."""
        return self.payload_encoder()

    def check_together(
        self, dataset: str, shards: list[ShardReader], proven: Collection[str], is_declared: bool
    ) -> list[Problem]:
        """What is wrong between the sound shards of the dataset at that path, or beside them.

        A manifest has checksums of the `proven` files and, if it `is_declared`, a schema.
        """
        return []

    def dataset_files(self, name: str, manifest: Manifest) -> dict[str, bytes]:
        """Small files about the whole dataset `name`. They are published as its attachments."""
        return {}

    def loading(self, folder: Folder, split: Split) -> dict[str, str]:
        """By a consumer's name, the lines that load a dataset with no side file or recstream."""
        return {}

    def tensorflow_snippet(self, subject: Subject) -> str | None:
        """A program that needs no recstream, if TensorFlow has a reader of its own."""
        return None

    @abc.abstractmethod
    def has_magic(self, head: bytes) -> bool:
        """Whether a file that starts with these `HEAD_SIZE` bytes, or fewer, is of this format."""

    def has_late_magic(self, content: Content, limit: int) -> bool:
        """For a format that may start further on, up to that offset."""
        return False

    def has_damaged_start(self, file: OpenFile) -> bool:
        """Whether a file with no magic is still plainly of this format, and not compressed."""
        return False

    def embedded_in(
        self, shards: Iterable[ShardReader]
    ) -> tuple[list[dict[str, Any]] | None, dict[str, Any] | None]:
        """The schema and the metadata of a dataset with no manifest. It has a shard or more."""
        return next(iter(shards)).embedded()

    def columns_of(self, shards: Iterable[ShardReader]) -> list[Column] | None:
        """What another tool's files hold."""
        return next((shard.columns() or None for shard in shards), None)

    def surveyed(self, shards: Iterable[ShardReader]) -> list[Column] | None:
        """Columns that every record fits, if a pass finds better ones than `columns_of`."""
        return None

    def compression_hint(self, compression: str | None) -> str | None:
        """What a consumer must be told, if a file's name hides its compression."""
        return None

    def column_file(self, name: str) -> ColumnFile | None:
        """If the name is of its form, in any tool's spelling."""
        return None

    def prefix_of(self, name: str) -> str | None:
        """The writer's path that was meant by the name of one of its own column files."""
        return None

    def files_by_key(self, columns: list[Column], paths: Iterable[str]) -> dict[str, str]:
        """A shard's data files, in the manifest's order, as `Stored` has them."""
        if self.members:
            return {path.rpartition(".")[2]: path for path in paths}
        keys = [column.key for column in columns] if self.file_per_column else [DATA]
        return dict(zip(keys, paths, strict=False))

    def file_name(self, layout: Layout, tag: str, member: str) -> str:
        """`tag` is "-00003-of-00042", or nothing if the output is not sharded."""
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
    """That `Catalog` of a module below `_formats`, which few writers need to import."""
    return lambda folder: getattr(import_module(f"{__package__}.{module}"), name)(folder)


def shard_tag(number: int, shards: int) -> str:
    return f"-{number:0{max(5, len(str(shards)))}}-of-{shards:05}"


def tag_pattern(shards: int | None) -> str:
    return "" if shards is None else re.sub("[0-9]", "?", shard_tag(0, shards))


def slots(schema: Schema, columns: list[Column]) -> list[Slot]:
    """The core's view of `columns`, which are the schema's as a format has adjusted them."""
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
