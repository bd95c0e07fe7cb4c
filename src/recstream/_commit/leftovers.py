"""What a staging folder says of the run that made it. Looking changes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from recstream._commit import journal, manifest
from recstream._commit.checkpoint import Checkpoint, ResumePoint
from recstream._commit.commit import Commit
from recstream._commit.manifest import Manifest, Settings
from recstream._commit.proof import Prover, Written
from recstream._commit.stored import dump, load
from recstream._core.crc import crc32c
from recstream._io.checksum import changed_ranges
from recstream._io.folder import Folder
from recstream._io.names import JOURNAL, OwnNames
from recstream._io.sink import Staged
from recstream._wording import printable
from recstream.errors import CorruptDataError


@dataclass(frozen=True)
class Leftovers:
    replaces: bool = False  # whether the run was told to overwrite what is under its names
    settings: Settings | None = None
    shards: list[Checkpoint] = field(default_factory=list)
    commit: Commit | None = None
    miscounted: bool = False  # whether it ended because `total` was wrong
    unreadable: bool = False  # whether the journal is damaged at its start
    versions: dict[str, str] = field(default_factory=dict)  # for a `Prover`

    @classmethod
    def read(cls, folder: Folder, own: OwnNames) -> Leftovers:
        name = own.staged(JOURNAL)
        data = folder.read(name) or b""
        entries = journal.decode(data)
        if not entries:
            return cls(unreadable=journal.has_a_whole_line(data))
        try:
            manifest.check_version(entries[0]["format_version"], folder.path(name))
            entries = list(_in_order(entries))
            latest = {key: value for entry in entries for key, value in entry.items()}
            written = {name: Written(*file) for name, file in latest.get("written", {}).items()}
            commit = Commit(**latest["commit"], written=written) if "commit" in latest else None
            versions = dict(pair for entry in entries for pair in entry.get("versions", {}).items())
            shards = [load(Checkpoint, entry["shard"]) for entry in entries if "shard" in entry]
            settings = load(Settings, latest["settings"]) if latest.get("settings") else None
            miscounted = "miscounted" in latest
            found = cls(latest["replaces"], settings, shards, commit, miscounted, False, versions)
            staged = [file.name for file in found.files()]
            staged += commit.new.values() if commit else []
            final = [*commit.old, *commit.new] if commit else []
            if all(map(own.may_stage, staged)) and all(map(own.may_list, final)):
                return found
        except (TypeError, KeyError, AttributeError):
            pass
        path = printable(folder.path(own.staging))
        raise CorruptDataError(f"the journal in {path} is damaged; remove that folder")

    def entries(self) -> list[dict[str, Any]]:
        """The journal that says this."""
        return [
            {"format_version": manifest.FORMAT_VERSION, "replaces": self.replaces},
            *([{"settings": dump(self.settings)}] if self.settings else []),
            *({"shard": dump(shard)} for shard in self.shards),
            *([{"miscounted": True}] if self.miscounted else []),
            *([{"versions": self.versions}] if self.versions else []),
            *([commit_entry(self.commit)] if self.commit else []),
        ]

    @property
    def resumable(self) -> bool:
        """Without a shard too: a resumed run must not take the old dataset for the new one."""
        return self.replaces or bool(self.shards)

    @property
    def end(self) -> Checkpoint:
        return self.shards[-1] if self.shards else Checkpoint()

    def resume_point(self) -> ResumePoint:
        return ResumePoint(self.settings, self.shards, self.end, self.miscounted)

    def files(self) -> list[Staged]:
        """The rejects count as far as the finished shards reach."""
        files = [file for shard in self.shards for file in shard.files.values()]
        return [*files, self.end.rejects] if self.end.rejects else files

    def is_publishing(self, folder: Folder, own: OwnNames) -> bool:
        """Whether the final names are still to change."""
        return self.commit is not None and not self.commit.is_applied(folder, own)

    def intact(self, folder: Folder, own: OwnNames) -> Leftovers:
        """Only as far as the first shard with a file that is not as it was written."""
        listed, prover = folder.snapshot(), Prover(self.versions)

        def has_its_files(shard: Checkpoint) -> bool:
            files = shard.files.values()
            return not any(prover.flaw(listed, own.staged(f.name), Written.of(f)) for f in files)

        kept = replace(self, shards=list(takewhile(has_its_files, self.shards)))
        log = kept.end.rejects
        if log and not starts_with(folder, own.staged(log.name), Written.of(log)):
            kept = replace(kept, shards=[shard for shard in kept.shards if not shard.rejects])
        return replace(kept, unreadable=False) if kept.resumable else Leftovers()

    def provable_commit(self, folder: Folder, own: OwnNames) -> Commit:
        """The commit. If its line lacks `written`, the manifest and the shards' lines supply it."""
        assert self.commit is not None
        if self.commit.written:
            return self.commit
        new, written = self.commit.new, {}
        if own.manifest in new:
            is_named = self.commit.is_applied(folder, own)  # else the one with its name is old
            data = folder.read(own.manifest if is_named else own.staged(new[own.manifest])) or b""
            with contextlib.suppress(CorruptDataError):
                files = Manifest.decode(data, own, own.manifest).files
                written = {file.name: Written.of(file) for file in files}
                written[own.manifest] = Written(len(data), crc32c(data))
        shards = {f.name: Written.of(f) for shard in self.shards for f in shard.files.values()}
        written |= {name: shards[source] for name, source in new.items() if source in shards}
        return replace(self.commit, written=written)


def commit_entry(commit: Commit) -> dict[str, Any]:
    return {"commit": {"old": commit.old, "new": commit.new}, "written": commit.written}


def starts_with(folder: Folder, name: str, written: Written) -> bool:
    """For a log, which may have grown since."""
    if (folder.size(name) or 0) < written.size:
        return False
    return not any(changed_ranges(folder.blocks(name), written.size, written.crc32c, ""))


def _in_order(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Up to the first that no writer would have put there, as when lines are repeated or lost."""
    shards, settled = 0, False
    for number, entry in enumerate(entries):
        settled = settled or "settings" in entry
        if number and "format_version" in entry:
            return
        if "shard" in entry:
            names = (file["name"] for file in entry["shard"]["files"].values())
            if not settled or not all(name.startswith(f"{shards:05}.") for name in names):
                return
            shards += 1
        yield entry
        if "commit" in entry:
            return
