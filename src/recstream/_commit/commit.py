"""Moves a finished dataset from the staging folder to its final names."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from recstream._commit.proof import ALWAYS_READ, Prover, Written, disturbed
from recstream._commit.replaced import Replaced
from recstream._commit.shares import Helpers, shares_of
from recstream._core.crc import crc32c
from recstream._io.folder import Folder, Identity
from recstream._io.names import PARTS, OwnNames
from recstream.errors import DisturbedError


@dataclass(frozen=True)
class Commit:
    """Once a commit is in the journal, either this writer or the next one publishes the dataset.

    A commit is undone only if one of its files is lost.
    """

    old: list[str]  # the files to remove
    new: dict[str, str]  # maps each final name, including the manifest's, to its staged name
    written: dict[str, Written] = field(default_factory=dict)  # by final name
    # For an append, the checksum of the manifest that it extends. That manifest is then the only
    # old file whose name a new file takes, and the `old` files are removed last.
    base: int | None = None

    @property
    def is_of_parts(self) -> bool:
        return any(source.startswith(f"{PARTS}/") for source in self.new.values())

    def staged_in(self, folder: Folder, own: OwnNames) -> Folder:
        """Returns a snapshot of the folder, for looking up all the staged files at once."""
        return folder.snapshot(own.staged(PARTS) if self.is_of_parts else None)

    def is_applied(self, folder: Folder, own: OwnNames) -> bool:
        """Whether every file has its final name. It checks only names, and is meant for readers."""
        staged = set(map(own.staged, self.new.values()))
        places = sorted({name.rpartition("/")[0] for name in staged})
        listings = zip(places, folder.each(self.staged_in(folder, own).names, places), strict=True)
        waiting = (f"{place}/{name}" in staged for place, names in listings for name in names)
        return not any(waiting) and len(_present(folder, self.new)) == len(self.new)


class Publishing:
    """Applies or undoes a commit. Either can be repeated after a crash at any point.

    Each step is synced before the next. A manifest never exists without all of its files, and a
    replaced file never exists beside a new one. A file that has changed since it was written raises
    `DisturbedError`. `guard` is called before each change, and raises the same error if another
    writer has taken over.
    """

    def __init__(
        self,
        commit: Commit,
        folder: Folder,
        own: OwnNames,
        prover: Prover,
        guard: Callable[[], None],
    ) -> None:
        self.helpers: Helpers | None = None
        self._commit = commit
        self._folder = folder
        self._own = own
        self._prover = prover
        self._guard = guard
        self._old = self._displaced()
        self._replaced = Replaced(folder, own)
        self._named: set[str] = set()  # the files that this object has renamed
        self._proven: dict[str, Identity | None] = {}  # by final name, if renaming copies

    @staticmethod
    def of(
        commit: Commit, folder: Folder, own: OwnNames, prover: Prover, guard: Callable[[], None]
    ) -> Publishing:
        kind = Publishing if commit.base is None else _Extending
        return kind(commit, folder, own, prover, guard)

    def waiting(self, again: bool) -> list[str]:
        """Returns the final names whose files are still staged. Unless `again`, all must be."""
        listed, names = self._commit.staged_in(self._folder, self._own), list(self._commit.new)

        def is_waiting(name: str) -> bool:
            if (flaw := self._flaw(listed, name)) and not (again and self._is_named(name)):
                raise disturbed(listed.path(self._staged(name)), flaw)
            if not flaw and not listed.moves_in_place:
                self._proven[name] = listed.identity(self._staged(name))
            return not flaw

        found = zip(names, self._folder.each(is_waiting, names), strict=True)
        waiting, manifest = [name for name, waits in found if waits], self._own.manifest
        if waiting and manifest in self._commit.new and manifest not in waiting:
            # The manifest is renamed last, so the file with its name is an identical old manifest.
            raise disturbed(listed.path(self._staged(manifest)), "is missing or damaged")
        return waiting

    def can_finish(self) -> bool:
        try:
            self.waiting(again=True)
        except DisturbedError:
            return False
        return True

    def apply(self, again: bool = False) -> None:
        if waiting := self.waiting(again):
            # Otherwise one rename suffices.
            if len(self._commit.new) > 1 or self._commit.old != waiting:
                self._replaced.take(self._still_old() if again else self._commit.old, self._guard)
            self._name_all(waiting)
        self.clear_up()

    def clear_up(self) -> None:
        """Removes the old files, once the new ones have their names."""
        if self._old:
            self._replaced.discard()

    def undo(self, restage: bool) -> bool:
        """Undoes the commit, and returns whether the final names are as they were before.

        With `restage`, the new files move back to the staging folder. Otherwise they are removed.
        """
        folder, own, new = self._folder, self._own, self._commit.new
        if folder.moves_in_place and folder.is_folder("") and folder.size(own.manifest) is None:
            self._unname(restage, but=self._old - self._replaced.names())
            self._replaced.put_back(self._old)
        self._replaced.discard()
        return _present(folder, self._old | new.keys()) == self._old

    def has_its_manifest(self) -> bool:
        return self._own.manifest in self._commit.new and self._is_named(self._own.manifest)

    def _name_all(self, waiting: list[str]) -> None:
        folder, own = self._folder, self._own
        if indexed := own.has_index(self._commit.new):
            folder.make(own.indexes)
        self._rename_all([name for name in waiting if name != own.manifest])
        if indexed:
            folder.sync(own.indexes)
        folder.sync()
        if own.manifest in waiting:
            self._require_all_but_the_manifest()
            self._rename(own.manifest)
            folder.sync()

    def _rename_all(self, names: list[str]) -> None:
        if not self.helpers or not (shares := shares_of(names, self._commit.written)):
            self._folder.each(self._rename, names)
            return
        self._guard()
        self._named.update(names)  # the old files are gone, so any file with these names is new
        try:
            self.helpers.spread([self._share(share, self.helpers.guard) for share in shares])
        finally:
            self._folder.abandon_uploads(*names)  # left by a helper task that was killed

    def _share(self, names: list[str], guard: Callable[[], None]) -> Callable[[], object]:
        """Returns a call that renames only these files. The call is safe to repeat."""
        new, known = {name: self._commit.new[name] for name in names}, self._prover.versions
        commit = Commit([], new, {name: self._commit.written[name] for name in names})
        versions = {name: known[name] for name in map(self._staged, names) if name in known}
        share = Publishing(commit, self._folder, self._own, Prover(versions), guard)
        share._proven = {name: self._proven.get(name) for name in names}
        return partial(share._rename_all, names)

    def _unname(self, restage: bool, but: Collection[str]) -> None:
        for name in self._commit.new:
            if name not in but and self._is_named(name):
                if restage:
                    with contextlib.suppress(FileNotFoundError):  # its folder is gone
                        self._folder.rename(name, self._staged(name))
                self._folder.remove(name)

    def _displaced(self) -> set[str]:
        """Returns the old files that make way for the new ones."""
        return set(self._commit.old)

    def _still_old(self) -> list[str]:
        """Returns the old files that are still to be removed.

        It never returns a free name, because a writer that is still alive may be about to use it.
        """
        old, new = self._commit.old, self._commit.new
        there = _present(self._folder, self._old & new.keys())
        names = [name for name in old if name not in new or name in there]
        named = self._folder.each(lambda name: name in new and self._is_named(name), names)
        first = self._own.manifest  # the old manifest is removed even if the new one is identical
        return [name for name, done in zip(names, named, strict=True) if not done or name == first]

    def _rename(self, name: str) -> None:
        """Renames a file and then verifies it, which leaves no window for an undetected change.

        A large file in a folder that renames by copying is verified first instead, because the copy
        would have to be read.
        """
        folder, staged, written = self._folder, self._staged(name), self._commit.written[name]
        self._guard()
        try:
            if large_copy := written.size > ALWAYS_READ and not folder.moves_in_place:
                self._prover.require(folder, staged, written)
            folder.rename_proven(staged, name, self._proven.get(name))
        except FileExistsError:  # another writer's copy, or our own if the response was lost
            if folder.moves_in_place:
                raise
            if self._prover.flaw(folder, name, written):
                raise disturbed(folder.path(staged), "was changed as it was published") from None
            return
        except (FileNotFoundError, DisturbedError):
            if self._is_named(name):  # for example, by the writer that this one took over from
                return
            self._prover.require(folder, staged, written)
            raise
        if not large_copy and self._prover.flaw(folder, name, written, staged):
            folder.remove(name)
            raise disturbed(folder.path(staged), "was changed just as it was published")
        self._named.add(name)

    def _require_all_but_the_manifest(self) -> None:
        listed = self._folder.snapshot()
        for name, written in self._commit.written.items():
            if name != self._own.manifest and listed.size(name) != written.size:
                raise disturbed(listed.path(name), "was changed just as it was published")

    def _staged(self, name: str) -> str:
        return self._own.staged(self._commit.new[name])

    def _flaw(self, listed: Folder, name: str) -> str | None:
        written = self._commit.written.get(name)
        return self._prover.flaw(listed, self._staged(name), written) if written else "is unknown"

    def _is_named(self, name: str) -> bool:
        """Whether the new file has its final name."""
        folder, written = self._folder, self._commit.written.get(name)
        if written is None:
            return False
        if not folder.moves_in_place and (name in self._named or name not in self._old):
            return folder.size(name) == written.size  # a copy has a new version, and is not read
        return self._prover.flaw(folder, name, written, self._staged(name)) is None


class _Extending(Publishing):
    """Publishes a commit with a `base`. Readers see the old dataset until the manifest's rename."""

    def _displaced(self) -> set[str]:
        return {self._own.manifest}

    def waiting(self, again: bool) -> list[str]:
        waiting = super().waiting(again)
        if waiting and self._base() is None:
            raise disturbed(
                self._folder.path(self._own.manifest), "has changed since the append started"
            )
        return waiting

    def apply(self, again: bool = False) -> None:
        folder, manifest = self._folder, self._own.manifest
        if waiting := self.waiting(again):
            base = self._base()
            try:
                self._name_all(waiting)
            except DisturbedError:  # a new manifest that changed at the last moment was removed
                if base and folder.is_folder("") and folder.size(manifest) is None:
                    folder.replace(manifest, [base])
                raise
        self.clear_up()

    def clear_up(self) -> None:
        if self._commit.old:
            self._guard()
            self._folder.each(self._folder.remove, self._commit.old)
            self._folder.sync()

    def undo(self, restage: bool) -> bool:
        if self._folder.is_folder("") and not self.has_its_manifest():
            self._unname(restage, but=self._old)
            if self._folder.is_folder(self._own.indexes):
                self._folder.sync(self._own.indexes)
            self._folder.sync()
        return self._base() is not None

    def _base(self) -> bytes | None:
        """Returns the manifest's bytes, if it is still the manifest that the commit extends."""
        data = self._folder.read(self._own.manifest)
        return data if data is not None and crc32c(data) == self._commit.base else None


def _present(folder: Folder, names: Iterable[str]) -> Collection[str]:
    listed = folder.snapshot()
    return {name for name in names if listed.size(name) is not None}
