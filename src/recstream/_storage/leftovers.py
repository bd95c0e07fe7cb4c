"""What a staging folder says of the run that made it. Looking changes nothing."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from typing import Any

from recstream._storage import journal, manifest
from recstream._storage.checksum import changed_stretches
from recstream._storage.commit import Commit
from recstream._storage.folder import Folder
from recstream._storage.names import JOURNAL, OwnNames
from recstream.errors import CorruptDataError, _printable


@dataclass(frozen=True)
class Leftovers:
    replaces: bool = False  # whether the run was told to overwrite what is under its names
    settings: dict[str, Any] = field(default_factory=dict)
    shards: list[dict[str, Any]] = field(default_factory=list)
    commit: Commit | None = None
    miscounted: bool = False  # whether it ended because `total` was wrong
    unreadable: bool = False  # whether the journal is damaged at its start

    @classmethod
    def read(cls, folder: Folder, own: OwnNames) -> Leftovers:
        name = own.staged(JOURNAL)
        data = folder.read(name) or b""
        entries = journal.decode(data)
        if not entries:
            return cls(unreadable=journal.has_a_whole_line(data))
        try:
            manifest.check_version(entries[0]["format_version"], folder.path(name))
            latest = {key: value for entry in entries for key, value in entry.items()}
            commit = Commit(**latest["commit"]) if "commit" in latest else None
            shards = [entry["shard"] for entry in entries if "shard" in entry]
            settings, miscounted = latest.get("settings", {}), "miscounted" in latest
            found = cls(latest["replaces"], settings, shards, commit, miscounted)
            staged = [file["name"] for file in found.files()]
            staged += commit.new.values() if commit else []
            final = [*commit.old, *commit.new] if commit else []
            if all(map(own.may_stage, staged)) and all(map(own.may_list, final)):
                return found
        except (TypeError, KeyError, AttributeError):
            pass
        path = _printable(folder.path(own.staging))
        raise CorruptDataError(f"the journal in {path} is damaged; remove that folder")

    def entries(self) -> list[dict[str, Any]]:
        """The journal that says this."""
        return [
            {"format_version": manifest.FORMAT_VERSION, "replaces": self.replaces},
            *([{"settings": self.settings}] if self.settings else []),
            *({"shard": shard} for shard in self.shards),
            *([{"miscounted": True}] if self.miscounted else []),
            *([{"commit": asdict(self.commit)}] if self.commit else []),
        ]

    @property
    def resumable(self) -> bool:
        """Without a shard too: a resumed run must not take the old dataset for the new one."""
        return self.replaces or bool(self.shards)

    @property
    def rejects(self) -> dict[str, Any] | None:
        """The staged rejects file, as far as the finished shards reach."""
        return self.shards[-1]["rejects"] if self.shards else None

    def files(self) -> list[dict[str, Any]]:
        files = [file for shard in self.shards for file in shard["files"].values()]
        return [*files, self.rejects] if self.rejects else files

    def is_publishing(self, folder: Folder, own: OwnNames) -> bool:
        """Whether the final names are still to change."""
        return self.commit is not None and not self.commit.is_applied(folder, own)

    def intact(self, folder: Folder, own: OwnNames) -> Leftovers:
        """Only as far as the first shard that has lost a file, or a part of one."""
        listed = folder.snapshot()

        def has_its_files(shard: dict[str, Any]) -> bool:
            files = shard["files"].values()
            return all(listed.size(own.staged(file["name"])) == file["size"] for file in files)

        kept = replace(self, shards=list(takewhile(has_its_files, self.shards)))
        if kept.rejects and not _starts_as_journalled(folder, own, kept.rejects):
            kept = replace(kept, shards=[shard for shard in kept.shards if not shard["rejects"]])
        return replace(kept, unreadable=False) if kept.resumable else Leftovers()

    def can_publish(self, folder: Folder, own: OwnNames) -> bool:
        """Whether the commit has all of its files, and those that are still staged are whole."""
        assert self.commit is not None
        new, sizes = self.commit.new, {file["name"]: file["size"] for file in self.files()}
        if own.manifest in new and (data := folder.read(own.staged(new[own.manifest]))) is not None:
            try:
                files = manifest.decode(data, own, own.manifest)["files"]
            except CorruptDataError:
                return False
            sizes = {new[file["name"]]: file["size"] for file in files}
        listed = folder.snapshot()
        whole = all(listed.size(own.staged(name)) in (None, size) for name, size in sizes.items())
        return whole and self.commit.has_its_files(folder, own)


def _starts_as_journalled(folder: Folder, own: OwnNames, file: dict[str, Any]) -> bool:
    name = own.staged(file["name"])
    if (folder.size(name) or 0) < file["size"]:
        return False
    return not any(changed_stretches(folder.blocks(name), file["size"], file["crc32c"], ""))
