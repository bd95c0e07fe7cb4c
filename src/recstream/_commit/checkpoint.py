"""How far a run had come when it last made its work durable."""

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
    """Where a source was after so many inputs, if their count alone does not tell it."""

    inputs: int
    place: dict[str, int]  # in the source's own terms


@dataclass(frozen=True)
class Checkpoint:
    """Counts and checksums are of all inputs so far; None is not known."""

    records: int = 0  # in this shard
    files: dict[str, Staged] = field(default_factory=dict)  # by member
    rejects: Staged | None = None
    counts: Counts = field(default_factory=Counts)
    encoded_crc32c: int | None = 0  # of all records
    cheap_crc32c: int | None = 0  # of those that did not go through the pool
    given_crc32c: int | None = 0  # of the fingerprints of the inputs that did
    last: bool = False  # whether the run had all of its inputs
    threaded: bool = False  # whether several threads gave them
    raised: bool = False  # whether the caller went on after a call had raised
    bookmark: Bookmark | None = None  # the last that its inputs have reached

    @property
    def size(self) -> int:
        return sum(file.size for member, file in self.files.items() if role_of(member) == DATA)


@dataclass(frozen=True)
class OpenFiles:
    """A checkpoint inside files that grow on: a shard's, or a shuffle's spool."""

    end: Checkpoint  # its files are as far as they were synced
    size: int  # of the shard, before compression
    provisional: dict[str, dict[str, str]]  # by member, its sink's, with the bytes in hex
    expendable: bool  # whether any run may start again instead, as its source can be read again

    @classmethod
    def of(cls, end: Checkpoint, sinks: dict[str, Sink], size: int, expendable: bool) -> OpenFiles:
        """Syncs the sinks."""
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
    """What an earlier run has done. The default is nothing."""

    settings: Settings | None = None
    shards: list[Checkpoint] = field(default_factory=list)
    end: Checkpoint = field(default_factory=Checkpoint)
    miscounted: bool = False  # whether it ended because `total` was wrong
    open: OpenFiles | None = None
    spooled: Checkpoint | None = None  # once a shuffle has all of its inputs

    @property
    def of_inputs(self) -> list[Checkpoint]:
        """The checkpoints that a source can be compared with, in order."""
        if self.spooled or (self.end.last and not self.shards):
            return [self.end]
        return [*self.shards, self.open.end] if self.open else self.shards

    @classmethod
    def after(cls, finished: Manifest | Addition | MergedPart) -> ResumePoint:
        """With its counts alone."""
        end = Checkpoint(counts=finished.counts, encoded_crc32c=finished.encoded_crc32c, last=True)
        return cls(end=replace(end, cheap_crc32c=None, given_crc32c=None))

    @classmethod
    def of(cls, finished: Manifest) -> ResumePoint:
        """A manifest has counts only for the whole. Its files stand under their final names."""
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
