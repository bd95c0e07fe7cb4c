"""Writes a run's journal, and rewrites it if another program has changed it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from recstream._commit import journal
from recstream._commit.checkpoint import Checkpoint, OpenFiles
from recstream._commit.commit import Commit
from recstream._commit.leftovers import Leftovers, commit_entry
from recstream._commit.manifest import Intent, Settings
from recstream._commit.proof import Written, starts_with
from recstream._commit.stored import dump
from recstream._io.checksum import Checksum
from recstream._io.folder import File, Folder
from recstream._io.names import JOURNAL, OwnNames


class Journal:
    """`run` mirrors what is on stable storage. The file is created with the first entry.

    `guard` is called before each change. It raises if the staging folder no longer belongs to this
    run.
    """

    def __init__(
        self,
        folder: Folder,
        own: OwnNames,
        versions: dict[str, str],
        guard: Callable[[], None],
        intent: Intent | None = None,
    ) -> None:
        self._guard = guard
        self.run = Leftovers(versions=versions, intent=intent)
        self._folder = folder
        self._own = own
        self._name = own.staged(JOURNAL)
        self._file: File | None = None
        self._written = Checksum()

    def restart(self, run: Leftovers) -> None:
        """Rewrites the journal, since the old one may end in a torn line or an unsynced line."""
        self._guard()
        self.close()
        data = journal.encode(run.entries())
        self._file = self._folder.restart(self._name, data)
        self.run, self._written = replace(run, shards=list(run.shards)), Checksum()
        self._written.update(memoryview(data))

    def add_shard(self, settings: Settings, shard: Checkpoint) -> None:
        names = (self._own.staged(file.name) for file in shard.files.values())
        versions = {name: self.run.versions[name] for name in names if name in self.run.versions}
        self._append(
            settings, {"shard": dump(shard)} | ({"versions": versions} if versions else {})
        )
        self.run.shards.append(shard)
        self.run = replace(self.run, open=None)

    def add_spooled(self, settings: Settings, spooled: Checkpoint) -> None:
        self._append(settings, {"spooled": dump(spooled), "versions": self.run.versions})
        self.run = replace(self.run, spooled=spooled, open=None)

    def add_open(self, settings: Settings, files: OpenFiles) -> None:
        """Records a checkpoint. Only the first checkpoint of a file adds a line."""
        if self.run.open is None:
            self._append(settings, {"open": self.run.steps})
        self.run = replace(self.run, open=files)

    def add_miscounted(self) -> None:
        self._append(None, {"miscounted": True})
        self.run = replace(self.run, miscounted=True)

    def add_commit(self, settings: Settings, commit: Commit) -> None:
        self._append(settings, commit_entry(commit) | {"versions": self.run.versions})
        self.run = replace(self.run, commit=commit)

    def is_as_written(self) -> bool:
        """Whether the journal file exists, and contains exactly what this object wrote."""
        same_size = self._folder.size(self._name) == self._written.size
        return bool(self._written.size) and same_size and self._starts_as_written()

    def mend(self) -> None:
        """Rewrites a changed journal. A trailing line whose sync failed is not a change."""
        if self._written.size and not self._starts_as_written():
            self.restart(self.run)

    def close(self) -> None:
        """Call this before removing the file. Some file systems keep an open file's name in use."""
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _starts_as_written(self) -> bool:
        return starts_with(self._folder, self._name, Written(self._written.size, self._written.crc))

    def _append(self, settings: Settings | None, entry: dict[str, Any]) -> None:
        self._guard()
        run, entries = self.run, [entry]
        if not run.has_progress:
            run = replace(run, settings=settings)
            entries.insert(0, {"settings": dump(settings)})
        if self._file is None:
            self._file = self._folder.create(self._name)
            entries.insert(0, run.entries()[0])
        self._folder.sync(self._own.staging)  # an entry must not outlast the files that it names
        data = memoryview(journal.encode(entries))
        self._file.write(data)
        self._file.sync()
        if self._file.suspect:
            self.restart(run)
            self._file.write(data := memoryview(journal.encode([entry])))
            self._file.sync()
        self._written.update(data)
        self.run = run
