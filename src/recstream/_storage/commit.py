"""Moves a finished dataset from staging to its final names."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from recstream._storage.folder import Folder
from recstream._storage.names import PARTS, OwnNames


@dataclass(frozen=True)
class Commit:
    """Once this is journalled the dataset will be published: if not now, by the next writer."""

    old: list[str]  # the files to remove
    new: dict[str, str]  # each final name, with its staged name; the manifest's too

    @property
    def is_of_parts(self) -> bool:
        return any(source.startswith(f"{PARTS}/") for source in self.new.values())

    def is_applied(self, folder: Folder, own: OwnNames) -> bool:
        return not self._waiting(folder, own) and _all_there(folder, self.new)

    def has_its_files(self, folder: Folder, own: OwnNames) -> bool:
        """Whether each new file is still staged, or has its name. `apply` relies on that."""
        waiting = self._waiting(folder, own)
        gone = self.new.keys() - waiting.keys()
        found = folder.read(own.manifest) if own.manifest in waiting else None
        # If the two are the same, a rename may have been cut short between copy and removal.
        if found is not None and found != folder.read(own.staged(waiting[own.manifest])):
            return not gone  # that is the old manifest, so what is under the final names is old too
        if own.manifest in gone and len(gone) < len(self.new):
            return False  # it is renamed last, so it was lost
        return _all_there(folder, gone)

    def apply(self, folder: Folder, own: OwnNames, again: bool = False) -> None:
        """Publishes. It may be done `again` after a crash at any point.

        Each step is synced before the next. There is never a manifest without all of its
        files, nor an old file beside a new one.
        """
        waiting = self._waiting(folder, own) if again else dict(self.new)
        if len(waiting) == len(self.new):  # else the renames have begun, so the removals are done
            self._remove_old(folder, own)
        manifest = waiting.pop(own.manifest, None)
        indexed = any(name.startswith(f"{own.indexes}/") for name in self.new)
        if indexed:
            folder.make(own.indexes)
        folder.each(lambda name: folder.rename(own.staged(waiting[name]), name), waiting)
        if indexed:
            folder.sync(own.indexes)
        folder.sync()
        if manifest is not None:
            folder.rename(own.staged(manifest), own.manifest)
            folder.sync()

    def _waiting(self, folder: Folder, own: OwnNames) -> dict[str, str]:
        """The part of `new` that is still staged."""
        places = sorted({own.staged(source).rpartition("/")[0] for source in self.new.values()})
        listings = zip(places, folder.each(folder.names, places), strict=True)
        staged = {f"{place}/{name}" for place, names in listings for name in names}
        return {name: source for name, source in self.new.items() if own.staged(source) in staged}

    def _remove_old(self, folder: Folder, own: OwnNames) -> None:
        if not self.old or (len(self.new) == 1 and self.old == list(self.new)):
            return  # one rename replaces one file atomically
        if own.manifest in self.old:
            folder.remove(own.manifest)
            folder.sync()
        folder.each(folder.remove, self.old)
        folder.remove_if_empty(own.indexes)
        if folder.is_folder(own.indexes):
            folder.sync(own.indexes)
        folder.sync()


def _all_there(folder: Folder, names: Iterable[str]) -> bool:
    listed = folder.snapshot()
    return all(listed.size(name) is not None for name in names)
