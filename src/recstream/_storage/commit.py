"""Moves a finished dataset from staging to its final names."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._storage.local import Folder
from recstream._storage.names import OwnNames


@dataclass(frozen=True)
class Commit:
    """Once this is journalled the dataset will be published: if not now, by the next writer."""

    old: list[str]  # the files to remove
    new: dict[str, str]  # each final name, with its staged name; the manifest's too

    def is_applied(self, folder: Folder, own: OwnNames) -> bool:
        staged = set(folder.names(own.staging))
        return staged.isdisjoint(self.new.values()) and self.has_its_files(folder, own)

    def has_its_files(self, folder: Folder, own: OwnNames) -> bool:
        """Whether each new file is still staged, or has its name. `apply` relies on that."""
        staged = set(folder.names(own.staging))
        gone = [name for name, source in self.new.items() if source not in staged]
        if self.new.get(own.manifest) in staged and folder.size(own.manifest) is not None:
            # That is the old manifest, so what is under the final names is old too.
            return not gone
        if own.manifest in gone and len(gone) < len(self.new):
            return False  # it is renamed last, so it was lost
        return all(folder.size(name) is not None for name in gone)

    def apply(self, folder: Folder, own: OwnNames) -> None:
        """Publishes. It may be repeated after a crash at any point.

        Each step is synced before the next. There is never a manifest without all of its
        files, nor an old file beside a new one.
        """
        staged = set(folder.names(own.staging))
        waiting = {name: source for name, source in self.new.items() if source in staged}
        if len(waiting) == len(self.new):  # else the renames have begun, so the removals are done
            self._remove_old(folder, own)
        manifest = waiting.pop(own.manifest, None)
        indexed = any(name.startswith(f"{own.indexes}/") for name in self.new)
        if indexed:
            folder.make(own.indexes)
        for name, source in waiting.items():
            folder.rename(own.staged(source), name)
        if indexed:
            folder.sync(own.indexes)
        folder.sync()
        if manifest is not None:
            folder.rename(own.staged(manifest), own.manifest)
            folder.sync()

    def _remove_old(self, folder: Folder, own: OwnNames) -> None:
        if not self.old or (len(self.new) == 1 and self.old == list(self.new)):
            return  # one rename replaces one file atomically
        if own.manifest in self.old:
            folder.remove(own.manifest)
            folder.sync()
        for name in self.old:
            folder.remove(name)
        folder.remove_if_empty(own.indexes)
        if folder.is_folder(own.indexes):
            folder.sync(own.indexes)
        folder.sync()
