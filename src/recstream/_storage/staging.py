"""The private folder in which a dataset is built, and the rules for what is there before."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from recstream._storage import journal, manifest
from recstream._storage.checksum import Checksum
from recstream._storage.commit import Commit
from recstream._storage.leftovers import JOURNAL, LOCK, Leftovers
from recstream._storage.local import File, Folder
from recstream._storage.names import OwnNames
from recstream._storage.sink import SMALL_BUFFER, Sink
from recstream.errors import CorruptDataError, _ExistsError, _printable

_MANIFEST = "manifest"


class Staging:
    """Holds the output's lock from construction to `release`. One thread uses it at a time.

    `is_data(name)` says whether a file is named as this dataset's data would be. Without it the
    output is a lone file, which replaces a dataset only if it replaces that dataset's data.
    """

    def __init__(
        self, folder: Folder, own: OwnNames, overwrite: bool, is_data: Callable[[str], bool] | None
    ) -> None:
        self.folder = folder
        self.own = own
        self.shards = 0  # journalled
        self.committed = False
        self.published = False
        self._overwrite = overwrite
        self._lone = is_data is None
        self._is_data = is_data or (lambda name: name == own.dataset)
        self._files: list[File] = []
        self._journal: Sink | None = None
        self._left: bytes | None = None  # the journal, if `release` kept the folder
        self._lock = self._take_lock()
        try:
            self._deal_with_leftovers()
        except BaseException:
            self._lock.close()
            raise
        try:
            self.old_files()
        except BaseException:
            self.release()
            raise

    def create(self, name: str, buffer_size: int = SMALL_BUFFER, marked: bool = False) -> Sink:
        self._files = [file for file in self._files if not file.closed]
        self._files.append(self.folder.create(self.own.staged(name)))
        return Sink(self._files[-1], name, buffer_size, Checksum(marked))

    def add_shard(self, settings: dict[str, Any], shard: dict[str, Any]) -> None:
        """Journals a shard whose files are synced."""
        self._log(settings, {"shard": shard})
        self.shards += 1

    def publish(
        self, settings: dict[str, Any], files: dict[str, str], contents: dict[str, Any] | None
    ) -> None:
        """Gives `files` (final name: staged name) their names, under a manifest of `contents`."""
        if contents is not None:
            sink = self.create(_MANIFEST)
            sink.write(manifest.encode(contents))
            files = {**files, self.own.manifest: sink.finish().name}
        commit = Commit(self.old_files(), files)
        self._log(settings, {"commit": asdict(commit)})
        self.committed = True
        commit.apply(self.folder, self.own)
        self.published = True

    def old_files(self) -> list[str]:
        """What publishing would remove. Raises if that is anything, unless overwriting."""
        own = self.own
        present = set(self.folder.names())
        old = present & {own.manifest, own.rejects} | set(filter(self._is_data, present))
        indexed = (name.removesuffix(".idx") for name in self.folder.names(own.indexes))
        old.update(own.index(name) for name in indexed if self._is_data(name))
        if old and not self._overwrite:
            what = "already exists"
            if own.manifest not in old:
                what = f"has no manifest, but {_printable(min(old))} has one of its names"
            raise self._refusal(f'{what}; pass if_exists="overwrite" to replace it')
        listed = self._listed()
        old = old & {own.dataset} if self._lone and own.dataset not in listed else old | listed
        for name in old:
            if self.folder.is_folder(name):
                raise self._refusal(f"needs the name of the folder {_printable(name)}; move that")
            if name != own.dataset and OwnNames(name).manifest in present:
                raise self._refusal(
                    f"needs the name of {_printable(name)}, a dataset of its own; remove that"
                )
        return sorted(old)

    def release(self) -> None:
        """Unlocks, and removes the staging unless it holds work that is worth keeping."""
        for file in self._files:
            with contextlib.suppress(OSError):  # what matters in them is synced
                file.close()
        self._journal = None
        with contextlib.closing(self._lock):
            left = None if self.published else Leftovers.read(self.folder, self.own)
            if left and left.commit:
                self.committed = True
            elif left and left.shards:
                self._clear(but=(file["name"] for file in left.files()))
                self._left = self.folder.read(self.own.staged(JOURNAL))
            else:
                self._remove()

    def discard(self) -> None:
        """Removes what `release` kept, unless another writer has taken over since."""
        left, self._left = self._left, None
        if left is None or self.folder.read(self.own.staged(JOURNAL)) != left:
            return
        with contextlib.suppress(_ExistsError), contextlib.closing(self._take_lock()):
            self._remove()
            self.shards = 0

    def forget(self) -> None:
        """Drops a forked child's copy of the lock, which would otherwise outlive the writer."""
        self._lock.close()

    def _take_lock(self) -> File:
        lock = self.folder.lock(self.own.staged(LOCK))
        if lock is None:
            raise self._refusal("is being written by another writer; wait for it, or stop it")
        return lock

    def _deal_with_leftovers(self) -> None:
        left = Leftovers.read(self.folder, self.own)
        if left.commit:
            left.commit.apply(self.folder, self.own)
        elif left.shards and not self._overwrite:
            raise self._refusal(
                f"is unfinished, with {len(left.shards)} finished shard(s) in "
                f'{_printable(self.own.staging)}; pass if_exists="overwrite" to start again'
            )
        self._clear()

    def _listed(self) -> set[str]:
        """The files of the old manifest. If that is damaged, their names must tell."""
        name = self.own.manifest
        try:
            old = manifest.decode(self.folder.read(name) or b"", self.own, self.folder.path(name))
        except CorruptDataError:
            return set()
        return {file["name"] for file in old["files"]}

    def _log(self, settings: dict[str, Any], entry: dict[str, Any]) -> None:
        if self._journal is None:
            self._journal = self.create(JOURNAL)
            header = {"format_version": manifest.FORMAT_VERSION, **settings}
            self._journal.write(journal.encode(header))
        self.folder.sync(self.own.staging)  # an entry must not outlast the files that it names
        self._journal.write(journal.encode(entry))
        self._journal.sync()

    def _clear(self, but: Iterable[str] | None = None) -> None:
        """Empties the staging, except for the lock and, with `but`, the journal and those."""
        names = self.folder.names(self.own.staging)
        if but is None and JOURNAL in names:
            # First and for good, since it must not outlast the files that it names.
            self.folder.remove(self.own.staged(JOURNAL))
            self.folder.sync(self.own.staging)
        kept = {LOCK, JOURNAL, *(but or ())}
        for name in names:
            if name not in kept:
                self.folder.remove(self.own.staged(name))

    def _remove(self) -> None:
        self._clear()
        self.folder.remove(self.own.staged(LOCK))
        self._lock.close()  # NFS keeps a removed file in its folder while it is open
        self.folder.remove_if_empty(self.own.staging)

    def _refusal(self, problem: str) -> _ExistsError:
        path = _printable(self.folder.path(self.own.dataset))
        return _ExistsError(errno.EEXIST, f"{path} {problem}")
