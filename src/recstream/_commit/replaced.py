"""Holds the old dataset's files, from when they lose their names until publishing is complete."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection

from recstream._commit.manifest import Manifest
from recstream._io import space
from recstream._io.folder import Folder
from recstream._io.names import OwnNames


class Replaced:
    """The old files wait in a folder beside the staging folder, so that they survive its removal.

    If moving a file would copy it, or there is no room, the files are removed immediately instead.
    """

    def __init__(self, folder: Folder, own: OwnNames) -> None:
        self._folder = folder
        self._own = own

    def names(self) -> set[str]:
        indexes = self._own.indexes
        names = set(self._folder.names(self._own.replaced))
        if indexes in names:
            names |= {f"{indexes}/{name}" for name in self._folder.names(self._aside(indexes))}
        return names - {indexes}

    def take(self, names: list[str], guard: Callable[[], None]) -> None:
        """Moves or removes the old files, the manifest first. `guard` is called before each."""
        if not names:
            return
        if self._folder.moves_in_place:
            try:
                self._take(names, guard, aside=True)
                return
            except OSError as error:
                if not space.cure(error):  # overlayfs copies a lower layer's file to move it
                    raise
            self.discard()
        self._take(names, guard, aside=False)

    def restore(self, found: Callable[[], list[str]]) -> None:
        """Restores the old files after an interrupted commit whose journal is lost.

        `found()` returns the final names that are currently taken.
        """
        folder, own = self._folder, self._own
        if not folder.moves_in_place or not folder.is_folder(own.replaced):
            return
        is_unmarked = folder.size(own.manifest) is None
        if is_unmarked and (manifest := Manifest.read(folder, own, self._aside(own.manifest))):
            old = {file.name for file in manifest.files}
            folder.each(folder.remove, [name for name in found() if name not in old])
            self.put_back(old)
        self.discard()

    def put_back(self, old: Collection[str]) -> None:
        """Moves the old files back. The manifest goes last, and only if all of `old` exists."""
        folder, own, names = self._folder, self._own, self.names()
        if own.has_index(names):
            folder.make(own.indexes)
        for name in sorted(names - {own.manifest}):
            folder.rename(self._aside(name), name)
        self._sync_names()
        files = (name for name in old if name != own.manifest)
        if own.manifest in names and all(folder.size(name) is not None for name in files):
            folder.rename(self._aside(own.manifest), own.manifest)
            folder.sync()

    def discard(self) -> None:
        folder, own = self._folder, self._own
        if folder.moves_in_place and folder.is_folder(own.replaced):
            for name in sorted(self.names(), key=lambda name: (name != own.manifest, name)):
                with contextlib.suppress(IsADirectoryError):  # a folder here is not ours
                    folder.remove(self._aside(name))
            folder.remove_if_empty(self._aside(own.indexes))
            folder.remove_if_empty(own.replaced)
            folder.sync()

    def _take(self, names: list[str], guard: Callable[[], None], aside: bool) -> None:
        folder, own = self._folder, self._own
        places = [own.replaced] if aside else []
        if aside and own.has_index(names):
            places.append(self._aside(own.indexes))
        taken = self.names() if aside else set()

        def take(name: str) -> None:
            guard()
            if not aside or name in taken:
                return folder.remove(name)
            try:
                return folder.rename(name, self._aside(name))
            except FileNotFoundError:
                if folder.size(name) is not None:
                    raise

        for place in places:
            folder.make(place)
        if own.manifest in names:
            take(own.manifest)
            folder.sync()
        folder.each(take, [name for name in names if name != own.manifest])
        for place in places:
            folder.sync(place)
        self._sync_names()

    def _aside(self, name: str) -> str:
        return f"{self._own.replaced}/{name}"

    def _sync_names(self) -> None:
        self._folder.remove_if_empty(self._own.indexes)
        if self._folder.is_folder(self._own.indexes):
            self._folder.sync(self._own.indexes)
        self._folder.sync()
