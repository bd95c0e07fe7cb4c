"""Finds the datasets in one folder."""

from __future__ import annotations

import glob
import os
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import filterfalse, islice

from recstream._formats import FORMATS
from recstream._formats.cached import cached_property
from recstream._formats.containers import unsupported
from recstream._formats.globs import exact_glob, is_among
from recstream._io import paths
from recstream._io.names import OwnNames, is_own_folder
from recstream._io.source import PinnedFile
from recstream._io.spelling import respelled
from recstream._problem import Problem
from recstream._reader import foreign
from recstream._reader.found import COMPLETE, Found
from recstream._reader.ours import find_ours

_MOST_SNIFFED = 8


class FolderSurvey:
    """Lists a folder once, and examines its files only when a question requires it."""

    def __init__(self, path: str) -> None:
        self._folder = paths.folder_at(paths.absolute(path)).snapshot()
        self._names = self._folder.names()
        marked = filter(None, map(OwnNames.marked_by, self._names))
        self._own = {own.dataset: own for own in marked}
        self._ours, self._other = cache(self._find_ours), cache(self._find_other)
        self._is_evident = cache(lambda name: foreign.is_dataset(self._folder, self._groups[name]))
        self._has_data = cache(lambda form: any(map(self._is_evident, self._by_form[form])))

    def names(self) -> list[str]:
        """Returns the datasets' names, relative to the folder."""
        others = (name for name in self._groups if name[0] not in "._" and self._is_data(name))
        names = {*filter(self._ours, self._own), *others}
        unlisted = names - self._own.keys() if len(names) > 1 else ()
        lone = {n for n in unlisted if foreign.is_lone_archive(self._groups[n], self._folder)}
        return sorted(names - lone or names)

    def named(self, name: str) -> Found | None:
        """Returns the dataset with that name, whether recstream or another tool wrote it."""
        ours = self._ours(name) if name in self._own else None
        if ours and _has_its_names(ours):
            return ours
        if name in self._groups and self._is_data(name):
            return self._other(name)
        return ours

    def other_kind(self) -> Problem | None:
        """Describes data of an unsupported kind, if one of the folder's first files has any."""
        names = (name for name in self._names if name[0] not in "._" and self._folder.size(name))
        for name in islice(filterfalse(self._folder.is_folder, names), _MOST_SNIFFED):
            with suppress(OSError), PinnedFile(self._folder.path(name)).open() as file:
                if problem := unsupported(file):
                    return problem
        return None

    def spelling_of(self, file: str) -> str:
        """Returns the file's name as the folder's listing spells it."""
        if is_among(self._names, file):
            return file
        return respelled(self._folder, self._names, [file]).get(file, file)

    def owner_of(self, file: str) -> Found:
        """Returns the dataset that the file belongs to."""
        if ours := self._owners.get(self._folder.path(file)):
            return ours
        name = self._group_of.get(file) or foreign.FileName.parse(file).dataset
        ours = self._ours(name) if name in self._own else None
        return ours if ours and _has_its_names(ours) and not ours.listed else self._other(name)

    def member_of(self, prefix: str) -> str | None:
        """Returns a file of the shard whose members are named `prefix` plus a suffix."""
        for format in FORMATS.values():
            for name in (f"{prefix}.{member}" for member in format.members):
                if is_among(self._names, name) and self.owner_of(name).format is format:
                    return name
        return None

    def holds_records(self, file: str, listed_only: bool) -> bool:
        """Whether the file holds records, according to a manifest.

        Unless `listed_only` is set, the file's name or content is accepted as evidence too.
        """
        path = self._folder.path(file)
        if (owner := self._owners.get(path)) and path in owner.listed:
            return path in owner.shard_of
        group = self._group_of.get(file)
        return not listed_only and group is not None and self._is_data(group)

    def is_beside_data(self, name: str) -> bool:
        """Whether this is a recstream file with no records, such as a manifest or an attachment."""
        path = self._folder.path(name)
        if (owner := self._owners.get(path)) and (path in owner.listed or path in owner.pending):
            return path not in owner.shard_of
        return bool(OwnNames.marked_by(name)) or is_own_folder(name)

    def _is_data(self, name: str) -> bool:
        """Whether a group of files is data.

        A file whose start is damaged is recognised by siblings with similar names, such as
        part-r-00001.
        """
        return self._is_evident(name) or self._has_data(foreign.form_of(name))

    def _find_ours(self, name: str) -> Found | None:
        if found := find_ours(self._folder, self._own[name], self._names):
            self._settle_glob(found)
        return found

    def _find_other(self, name: str) -> Found:
        found = foreign.find_foreign(self._folder, self._groups[name])
        self._settle_glob(found)
        return found

    def _settle_glob(self, found: Found) -> None:
        """Narrows the usual glob if it would match other files of this folder too."""
        if found.pattern is None or [found.pattern] == list(map(glob.escape, found.files)):
            return
        folder, usual = os.path.split(found.pattern)
        pattern = exact_glob(usual, list(map(os.path.basename, found.files)), self._names)
        found.pattern = pattern and paths.join(folder, pattern)
        if pattern is None:
            found.notes.append(f"no glob matches only the files of {found.path}; list them by name")

    @cached_property
    def _owners(self) -> dict[str, Found]:
        ours = list(filter(None, map(self._ours, self._own)))
        strays = {path: found for found in ours for path in found.strays + found.pending}
        return strays | {path: found for found in ours for path in found.listed}

    @cached_property
    def _groups(self) -> dict[str, list[foreign.FileName]]:
        path = self._folder.path
        names = (name for name in self._names if path(name) not in self._owners)
        return foreign.group(self._folder, [n for n in names if not self._folder.is_folder(n)])

    @cached_property
    def _group_of(self) -> dict[str, str]:
        return {member.name: name for name, members in self._groups.items() for member in members}

    @cached_property
    def _by_form(self) -> dict[str, list[str]]:
        forms = defaultdict(list)
        for name in self._groups:
            forms[foreign.form_of(name)].append(name)
        return forms


def _has_its_names(ours: Found) -> bool:
    """Whether the dataset owns its final names.

    If not, it is only staged so far, and any files under those names belong to another tool.
    """
    return ours.state == COMPLETE or ours.publishing
