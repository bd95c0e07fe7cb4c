"""The interface through which reading and checking use a format."""

from __future__ import annotations

import abc
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from recstream._fields.base import Column
from recstream._formats.batches import Batch, as_batch
from recstream._io.access import Access, current
from recstream._io.folder import Identity
from recstream._io.inflate import Inflated
from recstream._io.source import Content, OpenFile, PinnedFile
from recstream._message import Message, worded
from recstream._problem import Problem, is_unsupported, told
from recstream._wording import counted
from recstream.errors import CorruptDataError, UsageError

# The maximum length that a record may claim when it cannot be checked against a file's size.
LARGEST_INFLATED_RECORD = 2**31
MOST_PROBLEMS = 100
CURE = "restore the file, or recover the intact records with `recstream salvage`"


class UnsupportedError(UsageError):
    """Users see this as a `UsageError`. Checking reports its `problem` and continues."""

    problem: Problem


class NoTableError(UnsupportedError):
    """The file is in a supported format, but does not hold a single table of records."""


def error_for(
    problem: Problem, kind: type[UnsupportedError] = UnsupportedError
) -> CorruptDataError | UnsupportedError:
    if not is_unsupported(problem):
        return CorruptDataError(problem)
    error = kind(told(problem))
    error.problem = problem
    return error


def content_of(file: OpenFile, compression: str | None) -> Content:
    return file if compression is None else Inflated(file, compression)


def with_clause(problem: Problem, clause: str) -> Problem:
    """Appends `clause`, which gives advice or says what was lost, to the problem's reason."""
    return replace(problem, reason=worded(problem, problem.reason) + "; " + clause)


def as_records(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Converts columns to records, stopping at the end of the shortest column."""
    records: list[dict[str, Any]] = [{} for _ in range(min(map(len, columns.values())))]
    for key, values in columns.items():
        for record, value in zip(records, values, strict=False):
            record[key] = value
    return records


class Replaced(Message):
    """Reports that a shard's records are kept, though they may belong to another dataset."""


@dataclass(frozen=True)
class Comparison:
    """How a shard's files differ from what their manifest says was written."""

    records: int  # the number that were written
    changes: list[Problem]
    altered: bool  # whether a checksum fails. Otherwise only sizes can differ.
    # By path, the ranges of written bytes that no checksum confirms.
    doubtful: Mapping[str, list[range]]


@dataclass(frozen=True)
class Index:
    """A shard's index file, as its manifest lists it."""

    path: str
    crc32c: int


@dataclass(frozen=True)
class Stored:
    """One shard's files."""

    files: Mapping[str, str]  # absolute paths: by column, or just one under `DATA`
    compression: str | None  # of whole files, as detected from the first file's contents
    identities: Mapping[str, Identity] = field(default_factory=dict)  # by path, if they are known
    # `group` and `fields` are as the user gave them. Keys are relative to the group.
    group: str | None = None
    # Only the selected keys (see `choice`) form the table, so the rest of another tool's file need
    # not fit or be readable. A file with a schema is already a table, in which a name may also
    # select related keys. There, `fields` only signals that `columns` will be a subset.
    fields: tuple[str, ...] | None = None
    index: Index | None = None
    access: Access = field(default_factory=current, compare=False)

    def pinned(self, key: str) -> PinnedFile:
        return self.pinned_at(self.files[key])

    def pinned_at(self, path: str) -> PinnedFile:
        with self.access.in_force():
            return PinnedFile(path, self.identities.get(path))


class ShardReader(abc.ABC):
    """Reads one shard in bounded memory, whatever sizes the file claims.

    A reader does no I/O until asked, and keeps no file descriptor between calls. It can be pickled,
    used after a fork, and shared by threads. Corrupt data raises `CorruptDataError`.

    A record is a dict keyed by column. Its values are Python scalars, `bytes`, `str`, and writable
    arrays in native byte order. Multiple blobs are a list, as are the steps of a sequence. A
    missing value has no key.
    """

    def __init__(self, stored: Stored) -> None:
        self.stored = stored

    @property
    def seekable(self) -> bool:
        """Whether `read` can start anywhere without reading all that comes before."""
        return self.stored.compression is None

    @abc.abstractmethod
    def count(self) -> int:
        """Returns the number of records according to the files. May scan the files once."""

    @abc.abstractmethod
    def columns(self) -> list[Column] | None:
        """Returns the columns according to the files, cheaply. None if records are payloads."""

    @abc.abstractmethod
    def read(
        self,
        start: int = 0,
        stop: int | None = None,
        columns: list[Column] | None = None,
    ) -> Iterator[Any]:
        """Yields the records from `start` up to `stop` or the end, decoded as `columns`.

        Without `columns`, yields payloads if the format has them, and otherwise the columns found
        in the files. If `Stored.fields` is set, `columns` may be a subset, and only that subset is
        read.
        """

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        """Returns the records at `rows`. The reader must be `seekable`.

        Rows may repeat and come in any order, but are never negative. If a row is missing from the
        files, this raises or returns fewer records.
        """
        return [record for row in rows for record in self.read(row, row + 1, columns)]

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        """Yields the same data as `read` in batches of `size` rows. The last may be smaller.

        Payloads are not supported. The caller may keep and modify each batch.
        """
        records, shown = self.read(start, stop, columns), columns or self.columns() or []
        while run := list(islice(records, size)):
            yield as_batch(run, shown)

    @abc.abstractmethod
    def check(self) -> tuple[int, list[Problem]]:
        """Reads everything. Returns the number of intact records, and the first 100 problems."""

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        """Like `read`, but may continue past damage, and then yields a `Problem` for each loss."""
        return self.read(0, None, columns)

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        """Like `salvage`, but uses a manifest to decide which records are intact.

        By default it keeps all or none, since a damaged index could point a record at wrong bytes.
        """
        changed = [path for path, ranges in comparison.doubtful.items() if ranges]
        if not changed:
            return self.salvage(columns)
        reason = (
            f"its {counted(comparison.records, 'record')} are left out, since it is changed or cut "
            "short; to keep the rows that can still be read, unverified, salvage a copy of "
            "this file alone"
        )
        return iter([Problem(reason, changed[0])])

    def unexplained(
        self, comparison: Comparison, kept: int, damaged: Collection[str | None]
    ) -> list[Problem]:
        """Returns what remains to report after `salvage_listed` found the `damaged` files."""
        return [change for change in comparison.changes if change.file not in damaged]

    def compression(self) -> str | None:
        """Returns the compression that `info` shows, which may be internal to the files."""
        return self.stored.compression

    def embedded(self) -> tuple[list[dict[str, Any]] | None, dict[str, Any] | None]:
        """Returns the schema (in manifest form) and metadata stored in the file itself, if any."""
        return None, None

    def notes(self) -> list[str]:
        """Returns notes about another tool's file, such as what its records leave out."""
        return []

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        """Returns the records stored in a byte range of one file, or None if that is unknown."""
        return None
