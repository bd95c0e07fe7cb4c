"""What reading and checking ask of a format."""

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
from recstream.errors import CorruptDataError, UsageError

# The most that a record may claim where no file size can vouch for it.
LARGEST_INFLATED_RECORD = 2**31
MOST_PROBLEMS = 100
CURE = "restore the file, or keep what is sound with `recstream salvage`"


class UnsupportedError(UsageError):
    """To users it is a `UsageError`. Checking reports its `problem`, and goes on."""

    problem: Problem


class NoTableError(UnsupportedError):
    """The file is of a format that we read, and has no one run of records."""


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
    """`clause` is its cure, or what it has cost."""
    return replace(problem, reason=worded(problem, problem.reason) + "; " + clause)


def as_records(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """As many as the shortest column has values."""
    records: list[dict[str, Any]] = [{} for _ in range(min(map(len, columns.values())))]
    for key, values in columns.items():
        for record, value in zip(records, values, strict=False):
            record[key] = value
    return records


class Replaced(Message):
    """A shard's records are kept, though they may be another dataset's."""


@dataclass(frozen=True)
class Comparison:
    """How a shard's files differ from what their manifest says was written."""

    records: int  # that were written
    changes: list[Problem]
    altered: bool  # whether a checksum fails. Otherwise only sizes can differ.
    doubtful: Mapping[str, list[range]]  # by path, the written bytes that no checksum bears out


@dataclass(frozen=True)
class Index:
    """A shard's index file, as its manifest lists it."""

    path: str
    crc32c: int


@dataclass(frozen=True)
class Stored:
    """One shard's files."""

    files: Mapping[str, str]  # absolute paths: by column, or just one under `DATA`
    compression: str | None  # of each whole file, as the first one's content shows it
    identities: Mapping[str, Identity] = field(default_factory=dict)  # by path, if they are known
    # These two are as the user gave them. The table is that group, to which keys are relative.
    group: str | None = None
    # Only what these choose (see `choice`) makes the table, so the rest of another tool's file
    # need not fit or be readable. A file that has a schema is a table already, in which a name
    # may also stand for keys beside it: there they only say that `columns` will be a subset.
    fields: tuple[str, ...] | None = None
    index: Index | None = None
    access: Access = field(default_factory=current, compare=False)

    def pinned(self, key: str) -> PinnedFile:
        return self.pinned_at(self.files[key])

    def pinned_at(self, path: str) -> PinnedFile:
        with self.access.in_force():
            return PinnedFile(path, self.identities.get(path))


class ShardReader(abc.ABC):
    """Reads one shard in bounded memory, whatever its bytes claim.

    A reader does no I/O until asked, and keeps no descriptor between calls. It can be pickled,
    used after a fork, and shared by threads. Bad bytes raise `CorruptDataError`.

    A record is a dict by column, of Python scalars, `bytes`, `str`, and writable arrays in native
    byte order. Several blobs are a list, and so are a sequence's steps. An absent value has no key.
    """

    def __init__(self, stored: Stored) -> None:
        self.stored = stored

    @property
    def seekable(self) -> bool:
        """Whether `read` can start anywhere without reading all that comes before."""
        return self.stored.compression is None

    @abc.abstractmethod
    def count(self) -> int:
        """The number of records that the files themselves show. May scan them, once."""

    @abc.abstractmethod
    def columns(self) -> list[Column] | None:
        """The columns that the files themselves show, cheaply. None if records are payloads."""

    @abc.abstractmethod
    def read(
        self,
        start: int = 0,
        stop: int | None = None,
        columns: list[Column] | None = None,
    ) -> Iterator[Any]:
        """The records from `start` up to `stop` or the end, as `columns` describe them.

        Without `columns` it yields payloads, if the format has those, or what its files show.
        With `Stored.fields` they may be a subset, and only those are read.
        """

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        """The records that `read` has there, if it is `seekable`. Rows may repeat, in any order.

        None is negative. For any that the files turn out to lack, it raises or returns fewer.
        """
        return [record for row in rows for record in self.read(row, row + 1, columns)]

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        """What `read` gives, `size` rows at a time but for the last. Not for payloads.

        The caller may keep and change each batch.
        """
        records, shown = self.read(start, stop, columns), columns or self.columns() or []
        while run := list(islice(records, size)):
            yield as_batch(run, shown)

    @abc.abstractmethod
    def check(self) -> tuple[int, list[Problem]]:
        """Reads everything. Returns the number of sound records, and the first hundred problems."""

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        """As `read`, but goes on past damage, with a `Problem` that says what is lost there.

        Only for a format that `salvages`, as are the next two.
        """
        raise NotImplementedError

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        """As `salvage`, where a manifest helps to tell which records are sound."""
        return self.salvage(columns)

    def unexplained(
        self, comparison: Comparison, kept: int, damaged: Collection[str | None]
    ) -> list[Problem]:
        """What is left to report after `salvage_listed`, which found damage in those files."""
        return [change for change in comparison.changes if change.file not in damaged]

    def compression(self) -> str | None:
        """As `info` shows it, for a format that may compress within its files."""
        return self.stored.compression

    def embedded(self) -> tuple[list[dict[str, Any]] | None, dict[str, Any] | None]:
        """The schema, as a manifest has it, and the metadata, if the file holds them itself."""
        return None, None

    def notes(self) -> list[str]:
        """What a reader of another tool's file should know, such as what its records leave out."""
        return []

    def records_in(self, path: str, start: int, stop: int) -> range | None:
        """The records that have bytes in that range of one of the files, if that can be told."""
        return None
