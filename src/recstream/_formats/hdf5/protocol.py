"""What the reader and the process that runs h5py tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from recstream._fields.base import Column

# The most bytes of chunks that are cached. A dataset that needs more is read in larger blocks.
CACHE_SIZE = 64 * 2**20


class DatasetInfo(NamedTuple):
    """A dataset with a row for each record. A *band* is the chunks that hold the same rows."""

    name: bytes  # its path in the file
    row_size: int  # in bytes, without the items of variable length
    variable: bool  # whether it has such items
    filtered: bool
    chunk_rows: int  # 0 if it has no chunks
    chunk_size: int
    band_chunks: int

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def band_size(self) -> int:
        return self.chunk_size * self.band_chunks


class Origin(NamedTuple):
    """Where a column's values are."""

    dataset: int  # an index into `Survey.infos`
    members: tuple[str, ...]  # the way to them through a compound type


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
    # If there are several, such as train and test, they have the datasets, and this has none.
    splits: dict[str, Survey] = field(default_factory=dict)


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


CURE = "restore the file, or write it again"


def key_of(name: bytes) -> str:
    return name.decode(errors="backslashreplace")
