"""A run's progress at the time that it last made its work durable."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from recstream._commit.manifest import (
    DATA,
    Addition,
    Counts,
    Manifest,
    MergedPart,
    Settings,
    role_of,
)
from recstream._io.names import SPOOL
from recstream._io.sink import Sink, Staged


@dataclass(frozen=True)
class Bookmark:
    """A source's position after `inputs` inputs, for sources where the count is not enough."""

    inputs: int
    place: dict[str, int]  # in the source's own terms


@dataclass(frozen=True)
class Checkpoint:
    """The counts and checksums cover all inputs so far. A checksum of None is unknown."""

    records: int = 0  # in this shard
    files: dict[str, Staged] = field(default_factory=dict)  # by member
    rejects: Staged | None = None
    counts: Counts = field(default_factory=Counts)
    encoded_crc32c: int | None = 0  # of all records
    cheap_crc32c: int | None = 0  # of the records that did not use the thread pool
    given_crc32c: int | None = 0  # of the fingerprints of the inputs that did use it
    last: bool = False  # whether the run had received all of its inputs
    threaded: bool = False  # whether several threads wrote them
    raised: bool = False  # whether the caller continued after a call had raised
    bookmark: Bookmark | None = None  # the last bookmark that the inputs reached

    @property
    def size(self) -> int:
        return sum(file.size for member, file in self.files.items() if role_of(member) == DATA)


@dataclass(frozen=True)
class OpenFiles:
    """A checkpoint inside files that are still growing: a shard's files, or a spool file."""

    end: Checkpoint  # describes the files up to the point where they were synced
    size: int  # of the shard, before compression
    provisional: dict[str, dict[str, str]]  # each sink's provisional bytes in hex, by member
    expendable: bool  # whether a run may discard it, because the source can be read again

    @classmethod
    def of(cls, end: Checkpoint, sinks: dict[str, Sink], size: int, expendable: bool) -> OpenFiles:
        """Syncs the sinks, and records their state."""
        files = {member: sink.sync() for member, sink in sinks.items()}
        provisional = {
            member: {str(offset): data.hex() for offset, data in sink.provisional.items() if data}
            for member, sink in sinks.items()
        }
        return cls(replace(end, files=files), size, provisional, expendable)

    @property
    def is_sound(self) -> bool:
        members = self.end.files.keys()
        if members != self.provisional.keys() or (members - {SPOOL} and not self.end.records):
            return False
        return all(
            0 <= offset <= file.size - len(data)
            for member, file in self.end.files.items()
            for offset, data in self.provisional_in(member).items()
        )

    def provisional_in(self, member: str) -> dict[int, bytes]:
        stored = self.provisional[member].items()
        return {int(offset): bytes.fromhex(data) for offset, data in stored}


@dataclass(frozen=True)
class ResumePoint:
    """The work that an earlier run finished. The default value means no work."""

    settings: Settings | None = None
    shards: list[Checkpoint] = field(default_factory=list)
    end: Checkpoint = field(default_factory=Checkpoint)
    miscounted: bool = False  # whether it ended because `total` was wrong
    open: OpenFiles | None = None
    spooled: Checkpoint | None = None  # set once a shuffle has received all of its inputs

    @property
    def of_inputs(self) -> list[Checkpoint]:
        """The checkpoints that a source can be compared with, in order."""
        if self.spooled or (self.end.last and not self.shards):
            return [self.end]
        return [*self.shards, self.open.end] if self.open else self.shards

    @classmethod
    def after(cls, finished: Manifest | Addition | MergedPart) -> ResumePoint:
        """Returns the point after finished work, with counts but no settings or shards."""
        end = Checkpoint(counts=finished.counts, encoded_crc32c=finished.encoded_crc32c, last=True)
        return cls(end=replace(end, cheap_crc32c=None, given_crc32c=None))

    @classmethod
    def of(cls, finished: Manifest) -> ResumePoint:
        """Returns the point after a complete dataset, whose files have their final names.

        A manifest has counts only for the entire dataset, so every shard gets the same counts.
        """
        end = cls.after(finished).end
        shards = [
            replace(
                end,
                records=files[0].records,
                files={f.name: Staged(f.name, f.size, f.crc32c) for f in files},
            )
            for files in finished.shards()
        ]
        return cls(finished.settings, shards, end)
