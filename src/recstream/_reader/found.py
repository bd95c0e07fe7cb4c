"""What is known of a dataset before its records are read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from recstream._commit.manifest import Counts, Entry, Settings
from recstream._formats import sniff
from recstream._formats.base import Format
from recstream._formats.cached import cached_property
from recstream._formats.containers import unsupported
from recstream._formats.reading import Index, ShardReader, Stored, error_for
from recstream._io.access import Access, current
from recstream._io.folder import Identity
from recstream._io.source import PinnedFile
from recstream._problem import Problem, told
from recstream._wording import printable
from recstream.errors import CorruptDataError, IncompleteError, RecstreamError

State = Literal["complete", "unproven", "unfinished", "writing"]
COMPLETE: State = "complete"
UNPROVEN: State = "unproven"
UNFINISHED: State = "unfinished"
WRITING: State = "writing"
RESTORE = "restore it, or write the dataset again"


@dataclass
class Shard:
    """The files that hold one run of records."""

    files: dict[str, str]  # as in `Stored`
    format: Format
    records: int | None = None  # from a manifest
    # If these are set before `reader` is first used, it raises an error for a replaced file.
    identities: dict[str, Identity] = field(default_factory=dict)
    # Maps path to key for files that could replace one of `files`, such as a gzipped copy.
    spares: dict[str, str] = field(default_factory=dict)
    may_be_text: bool = False  # True if nothing shows that the file is in a supported format
    group: str | None = None  # this and the next two are as in `Stored`
    fields: tuple[str, ...] | None = None
    index: Index | None = None
    access: Access = field(default_factory=current, compare=False)

    @property
    def path(self) -> str:
        return next(iter(self.files.values()))

    @cached_property
    def reader(self) -> ShardReader:
        with self.access.in_force():
            choice = self.group, self.fields
            stored = Stored(self.files, self._compression(), self.identities, *choice, self.index)
        return self.format.reader(stored)

    def count(self) -> int:
        """Returns the number of records, from the manifest if there is one."""
        return self.reader.count() if self.records is None else self.records

    def _compression(self) -> str | None:
        if self.format.members:
            return None
        with PinnedFile(self.path).open() as file:
            format, compression = sniff.best_guess(file)
        if self.records is None:  # otherwise the manifest gives the format
            self._refuse_other_kinds(first_is_known=format is not None)
        if format and format.name != self.format.name and file.size:
            reason = f"it holds {format.name}, and its dataset is {self.format.name}; move it away"
            raise CorruptDataError(Problem(reason, self.path))
        return compression

    def _refuse_other_kinds(self, first_is_known: bool) -> None:
        for key, path in list(self.files.items())[first_is_known:]:
            is_read = not (self.fields and self.format.file_per_column) or key in self.fields
            if is_read and not sniff.recognise(path):
                with PinnedFile(path).open() as file:
                    if problem := unsupported(file, self.may_be_text):
                        raise error_for(problem)


@dataclass
class Found:
    """A dataset, or the subset of its files that a caller picked. All paths are absolute."""

    path: str  # the path to pass to `open`
    state: State
    format: Format | None = None
    shards: list[Shard] = field(default_factory=list)
    pattern: str | None = None
    settings: Settings | None = None  # from the manifest or the journal
    counts: Counts | None = None
    staged: tuple[int, int] | None = None  # the number and size of an unfinished run's shards
    listed: dict[str, Entry] = field(default_factory=dict)  # the manifest's files, by path
    strays: list[str] = field(default_factory=list)  # named like its files, but not listed
    pending: list[str] = field(default_factory=list)  # like strays, but an append owns them
    # Each of the next three prevents reading.
    missing: list[Problem] = field(default_factory=list)
    damage: list[Problem] = field(default_factory=list)
    too_new: RecstreamError | None = None
    whole: bool = True  # False if the caller picked only some files
    resumable: bool = False
    adds: bool = False  # whether its unfinished run is an append
    fields: tuple[str, ...] | None = None  # the requested fields, which each shard also has
    publishing: bool = False  # if True, each final name may hold an old file, a new one or none
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        return [path for shard in self.shards for path in shard.files.values()]

    @property
    def spec(self) -> list[dict[str, Any]] | None:
        return self.settings.schema if self.settings else None

    @cached_property
    def shard_of(self) -> dict[str, Shard]:
        """Maps the path of each data file, including spares, to its shard."""
        return {
            path: shard for shard in self.shards for path in (*shard.files.values(), *shard.spares)
        }

    @property
    def problems(self) -> list[Problem]:
        """All the problems that are visible without reading the files."""
        reason = "it is named like the dataset's files, but is not in the manifest; move it away"
        strays = [Problem(reason, path) for path in self.strays]
        newer = [Problem(str(self.too_new))] if self.too_new else []
        return [*newer, *self.missing, *self.damage, *strays]

    def is_proven_whole(self) -> bool:
        return self.state == COMPLETE and not (self.too_new or self.missing or self.damage)

    def require_whole(self) -> None:
        if self.too_new:
            raise self.too_new
        problems = self.missing + self.damage
        if problems:
            more = len(problems) - 1
            rest = f". `recstream verify {printable(self.path)}` lists {more} more" if more else ""
            raise (IncompleteError if self.missing else CorruptDataError)(told(problems[0]) + rest)
