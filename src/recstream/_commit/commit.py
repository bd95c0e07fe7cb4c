"""Moves a finished dataset from staging to its final names."""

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
    """Once this is journalled the dataset will be published: if not now, by the next writer.

    Only if one of its files is lost is it undone.
    """

    old: list[str]  # the files to remove
    new: dict[str, str]  # each final name, with its staged name; the manifest's too
    written: dict[str, Written] = field(default_factory=dict)  # by final name
    # The checksum of the manifest that it extends. No old file then loses its name to a new one,
    # but for that manifest, and the `old` ones are removed last.
    base: int | None = None

    @property
    def is_of_parts(self) -> bool:
        return any(source.startswith(f"{PARTS}/") for source in self.new.values())

    def staged_in(self, folder: Folder, own: OwnNames) -> Folder:
        """A snapshot, for asking after all of its staged files."""
        return folder.snapshot(own.staged(PARTS) if self.is_of_parts else None)

    def is_applied(self, folder: Folder, own: OwnNames) -> bool:
        """By names alone, for a reader."""
        staged = set(map(own.staged, self.new.values()))
        places = sorted({name.rpartition("/")[0] for name in staged})
        listings = zip(places, folder.each(self.staged_in(folder, own).names, places), strict=True)
        waiting = (f"{place}/{name}" in staged for place, names in listings for name in names)
        return not any(waiting) and len(_present(folder, self.new)) == len(self.new)


class Publishing:
    """Carries out a commit, or undoes it. Either may be done again after a crash at any point.

    Each step is synced before the next. There is never a manifest without all of its files, nor
    a replaced file beside a new one. A file that is not as it was written raises `DisturbedError`.
    So does `guard`, which is called before each change, once another writer has taken over.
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
        self._named: set[str] = set()  # by this very object
        self._proven: dict[str, Identity | None] = {}  # by final name, where a rename is a copy

    @staticmethod
    def of(
        commit: Commit, folder: Folder, own: OwnNames, prover: Prover, guard: Callable[[], None]
    ) -> Publishing:
        kind = Publishing if commit.base is None else _Extending
        return kind(commit, folder, own, prover, guard)

    def waiting(self, again: bool) -> list[str]:
        """The final names whose files are still staged. Unless `again`, all must be."""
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
            # It is renamed last, so what has its name is an old one with the same bytes.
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
            if len(self._commit.new) > 1 or self._commit.old != waiting:  # else one rename does it
                self._replaced.take(self._still_old() if again else self._commit.old, self._guard)
            self._name_all(waiting)
        self.clear_up()

    def clear_up(self) -> None:
        """Removes the old files, once the new ones have their names."""
        if self._old:
            self._replaced.discard()

    def undo(self, restage: bool) -> bool:
        """Returns whether the final names are as they were. Only `restage` keeps the new files."""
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
        self._named.update(names)  # the old files are gone, so what has these names is new
        try:
            self.helpers.spread([self._share(share, self.helpers.guard) for share in shares])
        finally:
            self._folder.abandon_uploads(*names)  # of a helper that was killed

    def _share(self, names: list[str], guard: Callable[[], None]) -> Callable[[], object]:
        """A call that renames those files, and knows of no others. It may be repeated."""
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
        """The files that make way for the new ones."""
        return set(self._commit.old)

    def _still_old(self) -> list[str]:
        """Never a name that is free, which a writer that is still alive may be about to fill."""
        old, new = self._commit.old, self._commit.new
        there = _present(self._folder, self._old & new.keys())
        names = [name for name in old if name not in new or name in there]
        named = self._folder.each(lambda name: name in new and self._is_named(name), names)
        first = self._own.manifest  # which goes even if the new one is the same
        return [name for name, done in zip(names, named, strict=True) if not done or name == first]

    def _rename(self, name: str) -> None:
        """Checking after it leaves no gap for a change. Only a large copy would have to be read."""
        folder, staged, written = self._folder, self._staged(name), self._commit.written[name]
        self._guard()
        try:
            if large_copy := written.size > ALWAYS_READ and not folder.moves_in_place:
                self._prover.require(folder, staged, written)
            folder.rename_proven(staged, name, self._proven.get(name))
        except FileExistsError:  # another's copy, or this one's own whose answer was lost
            if folder.moves_in_place:
                raise
            if self._prover.flaw(folder, name, written):
                raise disturbed(folder.path(staged), "was changed as it was published") from None
            return
        except (FileNotFoundError, DisturbedError):
            if self._is_named(name):  # as by the writer that this one has taken over from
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
            return folder.size(name) == written.size  # a copy, with a version of its own, unread
        return self._prover.flaw(folder, name, written, self._staged(name)) is None


class _Extending(Publishing):
    """Of a commit with a `base`. Readers see the old dataset until one rename shows the new."""

    def _displaced(self) -> set[str]:
        return {self._own.manifest}

    def waiting(self, again: bool) -> list[str]:
        waiting = super().waiting(again)
        if waiting and self._base() is None:
            raise disturbed(
                self._folder.path(self._own.manifest), "is not the one that was added to"
            )
        return waiting

    def apply(self, again: bool = False) -> None:
        folder, manifest = self._folder, self._own.manifest
        if waiting := self.waiting(again):
            base = self._base()
            try:
                self._name_all(waiting)
            except DisturbedError:  # the new one is removed if it was changed at the last moment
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
        """The manifest, if it is still the one that is extended."""
        data = self._folder.read(self._own.manifest)
        return data if data is not None and crc32c(data) == self._commit.base else None


def _present(folder: Folder, names: Iterable[str]) -> Collection[str]:
    listed = folder.snapshot()
    return {name for name in names if listed.size(name) is not None}
