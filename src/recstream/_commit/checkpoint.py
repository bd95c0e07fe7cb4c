"""How far a run had come when it finished a shard."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from recstream._commit.manifest import INDEX, Counts, Manifest, Settings
from recstream._io.sink import Staged


@dataclass(frozen=True)
class Checkpoint:
    """A journal's entry. Counts and checksums are of all inputs so far; None is not known."""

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

    @property
    def size(self) -> int:
        return sum(file.size for member, file in self.files.items() if member != INDEX)


@dataclass(frozen=True)
class ResumePoint:
    """What an earlier run has done. The default is nothing."""

    settings: Settings | None = None
    shards: list[Checkpoint] = field(default_factory=list)
    end: Checkpoint = field(default_factory=Checkpoint)
    miscounted: bool = False  # whether it ended because `total` was wrong

    @classmethod
    def of(cls, finished: Manifest) -> ResumePoint:
        """A manifest has counts only for the whole. Its files stand under their final names."""
        end = Checkpoint(
            counts=finished.counts,
            encoded_crc32c=finished.encoded_crc32c,
            cheap_crc32c=None,
            given_crc32c=None,
            last=True,
        )
        shards = [
            replace(
                end,
                records=files[0].records,
                files={f.name: Staged(f.name, f.size, f.crc32c) for f in files},
            )
            for files in finished.shards()
        ]
        return cls(finished.settings, shards, end)
