"""What the reader and the process that runs h5py tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._fields.base import Column

# The most bytes of chunks that are cached. A dataset that needs more is read in larger blocks.
CACHE_SIZE = 64 * 2**20
# In the metadata of a type of text, whose bytes after the first NUL may be anything.
ENDS_AT_NUL = "ends at NUL"


class DatasetInfo(NamedTuple):
    """A dataset with a row for each record. A *band* is the chunks that hold the same rows."""

    name: bytes  # its path in the file
    key: str  # from the table's group on
    row_size: int  # in bytes, without the items of variable length
    variable: bool  # whether it has such items
    filtered: bool
    chunk_rows: int = 0  # if it has no chunks
    chunk_size: int = 0
    band_chunks: int = 0

    @property
    def band_size(self) -> int:
        return self.chunk_size * self.band_chunks


class Origin(NamedTuple):
    """Where a column's values are."""

    dataset: int  # an index into `Survey.infos`
    members: tuple[str, ...]  # the way to them through a compound type


class Layout(NamedTuple):
    """All that it takes to read a dataset's rows without the library."""

    dtype: np.dtype[Any]  # as stored, which for items of variable length is `REFERENCE`
    shape: tuple[int, ...]  # of a row
    places: NDArray[np.int64]  # as `Tiles` takes them if there is a `chunk_shape`, else `Extents`
    chunk_shape: tuple[int, ...] | None
    filters: tuple[tuple[int, tuple[int, ...]], ...]  # each one's number and settings
    base: int  # the offset from which references count
    element: np.dtype[Any] | None  # of items of variable length, which for text is "S1"


@dataclass(frozen=True)
class Survey:
    rows: int
    infos: tuple[DatasetInfo, ...]
    columns: dict[str, tuple[Column, Origin]]
    # Datasets that have no row for each record, and soft links.
    left_out: list[str] = field(default_factory=list)
    gap: Fault | None = None  # at the first row that was never written
    schema: str | None = None  # as JSON
    metadata: str | None = None
    refusal: str | None = None  # why the file, though it may be sound, is no table
    # If there are several, such as train and test, they have the datasets, and this has none.
    splits: dict[str, Survey] = field(default_factory=dict)

    @property
    def written(self) -> int:
        """The number of rows before the gap."""
        return (self.gap.row or 0) if self.gap else self.rows


@dataclass
class Swept:
    """How far one step of reading everything has come, and what it has seen."""

    objects: int = 0  # that are done
    slab: int = 0  # at which the next object goes on
    elsewhere: list[str] = field(default_factory=list)  # datasets whose data is in other files
    unfilled: list[str] = field(default_factory=list)  # those with parts that are left unwritten


@dataclass(eq=False)
class Fault(Exception):
    """Why a file, or some of it, cannot be read. Users see it only as a `Problem`.

    The reader retries a block with fewer rows after a `Fault`, but never after a
    `CorruptDataError`, which means that the file has changed.
    """

    reason: str
    row: int | None = None
    info: DatasetInfo | None = None
    offset: int | None = None
    fatal: bool = False  # whether it ended the process


class Refusal(Fault):
    """It is no table, or needs what is not supported. That is no damage."""


CURE = "restore the file, or write it again"


def key_of(name: bytes) -> str:
    return name.decode(errors="backslashreplace")
