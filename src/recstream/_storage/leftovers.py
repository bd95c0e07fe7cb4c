"""What a staging folder says of the run that made it. Looking changes nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from recstream._storage import journal, manifest
from recstream._storage.commit import Commit
from recstream._storage.local import Folder
from recstream._storage.names import OwnNames
from recstream.errors import CorruptDataError, _printable

LOCK = "lock"
JOURNAL = "journal"


@dataclass(frozen=True)
class Leftovers:
    settings: dict[str, Any]  # empty if nothing was journalled
    shards: list[dict[str, Any]]
    commit: Commit | None

    @classmethod
    def read(cls, folder: Folder, own: OwnNames) -> Leftovers:
        name = own.staged(JOURNAL)
        entries = journal.decode(folder.read(name) or b"")
        if not entries:
            return cls({}, [], None)
        try:
            settings, *steps = entries
            manifest.check_version(settings.pop("format_version"), folder.path(name))
            commit = Commit(**steps.pop()["commit"]) if steps and "commit" in steps[-1] else None
            found = cls(settings, [step["shard"] for step in steps], commit)
            names = [file["name"] for file in found.files()]
            names += [*commit.old, *commit.new, *commit.new.values()] if commit else []
            if all(map(own.may_list, names)):
                return found
        except (TypeError, KeyError, AttributeError):
            pass
        path = _printable(folder.path(own.staging))
        raise CorruptDataError(f"the journal in {path} is damaged; remove that folder")

    def files(self) -> list[dict[str, Any]]:
        """The staged files of the finished shards, and the rejects as far as those reach."""
        files = [file for shard in self.shards for file in shard["files"].values()]
        return files + [shard["rejects"] for shard in self.shards[-1:] if shard["rejects"]]

    def is_publishing(self, folder: Folder, own: OwnNames) -> bool:
        """Whether the final names are still to change."""
        staged = set(folder.names(own.staging))
        return self.commit is not None and not staged.isdisjoint(self.commit.new.values())
