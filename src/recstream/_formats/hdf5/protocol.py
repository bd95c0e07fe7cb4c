"""The messages between the reader and the child process that runs h5py."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._fields.base import Column

# The maximum bytes of cached chunks. A dataset that needs more is read in larger blocks.
CACHE_SIZE = 64 * 2**20
# Marks, in a dtype's metadata, a text type whose bytes after the first NUL are meaningless.
ENDS_AT_NUL = "ends at NUL"


class DatasetInfo(NamedTuple):
    """A dataset with a row for each record. A *band* is the chunks that hold the same rows."""

    name: bytes  # its path in the file
    key: str  # its path relative to the table's group
    row_size: int  # in bytes, excluding variable-length items
    variable: bool  # whether it has such items
    filtered: bool
    chunk_rows: int = 0  # 0 if it has no chunks
    chunk_size: int = 0
    band_chunks: int = 0

    @property
    def band_size(self) -> int:
        return self.chunk_size * self.band_chunks


class Origin(NamedTuple):
    """Where a column's values are."""

    dataset: int  # an index into `Survey.infos`
    members: tuple[str, ...]  # the path to the values through a compound type


class Layout(NamedTuple):
    """Everything needed to read a dataset's rows without the library."""

    dtype: np.dtype[Any]  # as stored; `REFERENCE` for variable-length items
    shape: tuple[int, ...]  # of a row
    # In the form for `Tiles` if there is a `chunk_shape`, and otherwise for `Extents`.
    places: NDArray[np.int64]
    chunk_shape: tuple[int, ...] | None
    filters: tuple[tuple[int, tuple[int, ...]], ...]  # each one's number and settings
    base: int  # the offset from which references count
    element: np.dtype[Any] | None  # the dtype of variable-length items; "S1" for text


@dataclass(frozen=True)
class Survey:
    rows: int
    infos: tuple[DatasetInfo, ...]
    columns: dict[str, tuple[Column, Origin]]
    # Soft links, and datasets that do not have one row for each record.
    left_out: list[str] = field(default_factory=list)
    gap: Fault | None = None  # at the first row that was never written
    schema: str | None = None  # as JSON
    metadata: str | None = None
    refusal: str | None = None  # why the file is not a table, though it may be intact
    # If the file has several splits, such as train and test, they hold the datasets instead.
    splits: dict[str, Survey] = field(default_factory=dict)

    @property
    def written(self) -> int:
        """The number of rows before the gap."""
        return (self.gap.row or 0) if self.gap else self.rows


@dataclass
class Swept:
    """The progress of one step in reading a whole file, and what the step has found."""

    objects: int = 0  # the number finished
    slab: int = 0  # the slab at which to continue in the next object
    elsewhere: list[str] = field(default_factory=list)  # datasets whose data is in other files
    # Datasets with parts that were left unwritten.
    unfilled: list[str] = field(default_factory=list)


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
    fatal: bool = False  # whether it ended the child process


class Refusal(Fault):
    """The file is not a table, or needs something unsupported. This is not damage."""


CURE = "restore the file, or write it again"


def key_of(name: bytes) -> str:
    return name.decode(errors="backslashreplace")
