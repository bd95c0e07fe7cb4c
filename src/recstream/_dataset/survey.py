"""The datasets of one folder."""

from __future__ import annotations

import os
from functools import cached_property

from recstream._dataset import foreign
from recstream._dataset.found import COMPLETE, Found
from recstream._dataset.ours import find_ours
from recstream._storage.local import Folder
from recstream._storage.names import OwnNames


class Survey:
    """Lists the folder once, and looks further only as far as it is asked."""

    def __init__(self, path: str) -> None:
        self._folder = Folder(os.path.abspath(path))
        self._names = self._folder.names()
        marked = filter(None, map(OwnNames.marked_by, self._names))
        self._own = {own.dataset: own for own in marked}
        self._found: dict[str, Found | None] = {}
        self._foreign: dict[str, Found] = {}

    def names(self) -> list[str]:
        """What to call each dataset, after the folder's path."""
        others = (
            name
            for name, members in self._groups.items()
            if name[0] not in "._" and foreign.is_dataset(self._folder, members)
        )
        return sorted({*filter(self._ours, self._own), *others})

    def named(self, name: str) -> Found | None:
        ours = self._ours(name) if name in self._own else None
        if ours and _has_its_names(ours):
            return ours
        if name in self._groups and foreign.is_dataset(self._folder, self._groups[name]):
            return self._other(name)
        return ours

    def owner_of(self, file: str) -> Found:
        """The dataset that has the file of that name."""
        if ours := self._owners.get(self._folder.path(file)):
            return ours
        name = foreign.Member.parse(file).dataset
        ours = self._ours(name) if name in self._own else None
        return ours if ours and _has_its_names(ours) and not ours.listed else self._other(name)

    def _ours(self, name: str) -> Found | None:
        if name not in self._found:
            self._found[name] = find_ours(self._folder, self._own[name], self._names)
        return self._found[name]

    def _other(self, name: str) -> Found:
        if name not in self._foreign:
            self._foreign[name] = foreign.find_foreign(self._folder, self._groups[name])
        return self._foreign[name]

    @cached_property
    def _owners(self) -> dict[str, Found]:
        ours = list(filter(None, map(self._ours, self._own)))
        strays = {path: found for found in ours for path in found.strays}
        return strays | {path: found for found in ours for path in found.listed}

    @cached_property
    def _groups(self) -> dict[str, list[foreign.Member]]:
        path = self._folder.path
        return foreign.group(
            name
            for name in self._names
            if path(name) not in self._owners and not self._folder.is_folder(name)
        )


def _has_its_names(ours: Found) -> bool:
    """If not, it is only staged so far, and any files under its names are another tool's."""
    return ours.state == COMPLETE or ours.publishing
