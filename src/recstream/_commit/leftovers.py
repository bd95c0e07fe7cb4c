"""Reads what a staging folder records about the run that made it, without changing anything."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from recstream._commit import journal, manifest
from recstream._commit.checkpoint import Checkpoint, OpenFiles, ResumePoint
from recstream._commit.commit import Commit
from recstream._commit.manifest import Intent, Manifest, Settings
from recstream._commit.proof import Prover, Written, starts_with
from recstream._commit.stored import dump, load
from recstream._commit.unfinished import Unfinished
from recstream._core.crc import crc32c
from recstream._io.folder import Folder
from recstream._io.names import ATTACHED, CHECKPOINT, JOURNAL, SPOOL, OwnNames
from recstream._io.sink import Staged
from recstream._wording import counted, printable
from recstream.errors import CorruptDataError


@dataclass(frozen=True)
class Leftovers:
    replaces: bool = False  # whether the run was told to overwrite existing files
    settings: Settings | None = None
    shards: list[Checkpoint] = field(default_factory=list)
    commit: Commit | None = None
    miscounted: bool = False  # whether it ended because `total` was wrong
    unreadable: bool = False  # whether the journal is damaged at its start
    versions: dict[str, str] = field(default_factory=dict)  # for a `Prover`
    intent: Intent | None = None  # set if the run was told to append
    open: OpenFiles | None = None
    spooled: Checkpoint | None = None  # set once a shuffle has received all of its inputs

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
            written = {
                name: Written(*map(operator.index, file))
                for name, file in latest.get("written", {}).items()
            }
            commit = Commit(**latest["commit"], written=written) if "commit" in latest else None
            versions = dict(pair for entry in entries for pair in entry.get("versions", {}).items())
            shards = [load(Checkpoint, entry["shard"]) for entry in entries if "shard" in entry]
            settings = load(Settings, latest["settings"]) if latest.get("settings") else None
            replaces, miscounted = bool(latest["replaces"]), "miscounted" in latest
            found = cls(replaces, settings, shards, commit, miscounted, False, versions)
            found = replace(
                found,
                intent=load(Intent, latest["intent"]) if "intent" in latest else None,
                spooled=load(Checkpoint, latest["spooled"]) if "spooled" in latest else None,
            )
            if settings and latest.get("open") == found.steps:
                found = replace(found, open=Unfinished(folder, own).checkpoint(found.steps))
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
        """Returns the journal entries that describe this state."""
        shuffles = self.settings is not None and "seed" in self.settings.options
        version = 2 if shuffles or self.intent not in (None, Intent()) else 1
        version = max(version, self.settings.version if self.settings else 1)
        intent = {"intent": dump(self.intent)} if self.intent else {}
        return [
            {"format_version": version, "replaces": self.replaces, **intent},
            *([{"settings": dump(self.settings)}] if self.settings else []),
            *([{"spooled": dump(self.spooled)}] if self.spooled else []),
            *({"shard": dump(shard)} for shard in self.shards),
            *([{"open": self.steps}] if self.open else []),
            *([{"miscounted": True}] if self.miscounted else []),
            *([{"versions": self.versions}] if self.versions else []),
            *([commit_entry(self.commit)] if self.commit else []),
        ]

    @property
    def steps(self) -> int:
        """The number of finished files: the shards, plus any spool file."""
        return len(self.shards) + (self.spooled is not None)

    @property
    def has_progress(self) -> bool:
        return bool(self.steps or self.open)

    @property
    def resumable(self) -> bool:
        """True even for an overwrite with no progress, so a resume ignores the old dataset."""
        return self.replaces or self.has_progress

    @property
    def end(self) -> Checkpoint:
        if self.open:
            return self.open.end
        return self.shards[-1] if self.shards else self.spooled or Checkpoint()

    @property
    def is_in_shards(self) -> bool:
        """Whether the progress is stored in shards, and not in a shuffle's spool file."""
        return not self.spooled and SPOOL not in self.end.files

    def progress(self) -> str:
        """Describes the progress, for a message."""
        records = self.end.counts.records
        if not self.is_in_shards:
            return f"{counted(records, 'record')} to be shuffled"
        shards = counted(len(self.shards), "finished shard")
        if not self.open:
            return shards
        return (
            f"{shards} and " * bool(self.shards) + f"a checkpoint at {counted(records, 'record')}"
        )

    def resume_point(self) -> ResumePoint:
        end = self.spooled or self.end
        return ResumePoint(
            self.settings, self.shards, end, self.miscounted, self.open, self.spooled
        )

    def without_expendable(self) -> Leftovers:
        return replace(self, open=None) if self.open and self.open.expendable else self

    def files(self) -> list[Staged]:
        """Lists the staged files. Open files and the rejects are as of the last checkpoint."""
        marks = [self.spooled, *self.shards, self.open.end if self.open else None]
        files = [file for mark in marks if mark for file in mark.files.values()]
        return [*files, self.end.rejects] if self.end.rejects else files

    def names(self) -> list[str]:
        """Lists every staged file that a resume or a salvage needs, except the journal."""
        beside = [CHECKPOINT] * bool(self.open) + [ATTACHED] * self.has_progress
        return [file.name for file in self.files()] + beside

    def is_publishing(self, folder: Folder, own: OwnNames) -> bool:
        """Whether there is a commit that has not been fully applied."""
        return self.commit is not None and not self.commit.is_applied(folder, own)

    def intact(self, folder: Folder, own: OwnNames, spool_dir: Folder | None = None) -> Leftovers:
        """Returns the progress up to the first file that has changed since it was written."""
        listed, prover = folder.snapshot(), Prover(self.versions)
        unfinished = Unfinished(folder, own, spool_dir)

        def has_its_files(shard: Checkpoint) -> bool:
            files = shard.files.values()
            return not any(prover.flaw(listed, own.staged(f.name), Written.of(f)) for f in files)

        def has_its_rejects(end: Checkpoint) -> bool:
            log = end.rejects
            return not log or starts_with(folder, own.staged(log.name), Written.of(log))

        kept = replace(self, shards=list(takewhile(has_its_files, self.shards)), open=None)
        if self.open and kept.shards == self.shards and has_its_rejects(self.open.end):
            kept = replace(kept, open=self.open if unfinished.has_its_files(self.open) else None)
        if not kept.open and not has_its_rejects(kept.end):
            shards = [shard for shard in kept.shards if not shard.rejects]
            kept = replace(kept, shards=shards, spooled=None)
        if kept.spooled and not (kept.shards and kept.shards[-1].last):
            spool = kept.spooled.files[SPOOL]
            if prover.flaw(*unfinished.place_of(spool.name), Written.of(spool)):
                kept = replace(kept, shards=[], open=None, spooled=None)
        return replace(kept, unreadable=False) if kept.resumable else Leftovers()

    def provable_commit(self, folder: Folder, own: OwnNames) -> Commit:
        """Returns the commit, with any missing `written` rebuilt from the manifest and shards."""
        assert self.commit is not None
        if self.commit.written:
            return self.commit
        new, written = self.commit.new, {}
        if own.manifest in new:
            # If not, the final manifest is the old one.
            is_named = self.commit.is_applied(folder, own)
            data = folder.read(own.manifest if is_named else own.staged(new[own.manifest])) or b""
            with contextlib.suppress(CorruptDataError):
                files = Manifest.decode(data, own, own.manifest).files
                written = {file.name: Written.of(file) for file in files}
                written[own.manifest] = Written(len(data), crc32c(data))
        shards = {f.name: Written.of(f) for shard in self.shards for f in shard.files.values()}
        written |= {name: shards[source] for name, source in new.items() if source in shards}
        return replace(self.commit, written=written)


def commit_entry(commit: Commit) -> dict[str, Any]:
    base = {} if commit.base is None else {"base": commit.base}
    return {"commit": {"old": commit.old, "new": commit.new, **base}, "written": commit.written}


def _in_order(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yields entries until one is out of order, as happens if lines are repeated or lost."""
    shards, settled, awaits_spool = 0, False, False
    for number, entry in enumerate(entries):
        settled = settled or "settings" in entry
        if entry.get("settings"):
            awaits_spool = "seed" in entry["settings"]["options"]
        awaits_spool = awaits_spool and "spooled" not in entry
        if number and "format_version" in entry:
            return
        if "spooled" in entry and (shards or not settled):
            return
        if "shard" in entry:
            numbers = {file["name"].partition(".")[0] for file in entry["shard"]["files"].values()}
            if not settled or awaits_spool or numbers != {f"{shards:05}"}:
                return
            shards += 1
        yield entry
        if "commit" in entry:
            return
