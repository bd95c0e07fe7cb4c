"""The private folder in which a dataset is built, from taking it over to publishing it."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from recstream._storage import journal, manifest, space
from recstream._storage.attachments import ROLE, Attachments
from recstream._storage.checksum import Checksum
from recstream._storage.commit import Commit
from recstream._storage.existing import Existing
from recstream._storage.folder import File, Folder, Handle
from recstream._storage.leftovers import Leftovers
from recstream._storage.names import JOURNAL, LOCK, PARTS
from recstream._storage.parts import Part, Parts
from recstream._storage.sink import SMALL_BUFFER, Sink, Staged
from recstream.errors import _annotate, _counted, _ExistsError, _printable

_MANIFEST = "manifest"
_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)

# Is given the unfinished run, or the manifest, that is about to be resumed, and may refuse it.
Resume = Callable[[Leftovers | dict[str, Any]], None]


class Rejects(NamedTuple):
    folder: Folder
    name: str
    start: int = 0  # the position that the file gives to this writer's first input


class Staging:
    """Holds the output's lock from construction to `release`. One thread uses it at a time.

    If it resumes a complete dataset it is `complete`, and has neither a folder nor a lock.
    """

    def __init__(
        self,
        existing: Existing,
        if_exists: str,
        settings: dict[str, Any],
        resume: Resume,
        part: Part | None = None,
    ) -> None:
        self.folder = existing.folder
        self.own = existing.own
        self.shards = 0  # journalled
        self.complete = False
        self.committed = False
        self.published = False
        self.kept = False  # whether `release` left something to resume
        self._existing = existing
        self._part = part
        self.parts = Parts(self.folder, self.own)
        self._attachments = Attachments(existing)
        self.replacing = if_exists == "overwrite"
        self._files: list[File] = []
        self._journal: File | None = None
        self._left: bytes | None = None  # the journal, if it was `kept`
        self._lock: Handle | None = None
        try:
            self._begin(settings, resume if if_exists == "resume" else None)
        except BaseException as error:
            if shortage := self.shortage(error):
                _annotate(error, f"{shortage}. {space.cure(error)}, then run it again")
            with contextlib.suppress(Exception):
                self.release()
            raise

    def create(self, name: str, buffer_size: int = SMALL_BUFFER, marked: bool = False) -> Sink:
        self._files = [file for file in self._files if not file.closed]
        self._files.append(self.folder.create(self.own.staged(name)))
        return Sink(self._files[-1], name, buffer_size, Checksum(marked))

    def reopen(self, staged: Staged) -> Sink:
        """A journalled file, to go on with. Whatever came after the journal's entry is dropped."""
        self._files.append(file := self.folder.reopen(self.own.staged(staged.name), staged.size))
        return Sink(file, staged.name, SMALL_BUFFER, Checksum(size=staged.size, crc=staged.crc32c))

    def freeze(self, log: Staged) -> Staged:
        """For publishing it."""
        return replace(log, name=self.folder.freeze(self.own.staged(log.name)).rpartition("/")[2])

    def add_shard(self, settings: dict[str, Any], shard: dict[str, Any]) -> None:
        """Journals a shard whose files are synced."""
        self._log(settings, {"shard": shard})
        self.shards += 1

    def allow_another_total(self) -> None:
        if self.shards:
            self._log({}, {"miscounted": True})

    def attach(self, name: object, data: object) -> None:
        """Unlike the other methods, it is for the caller's thread, before `publish`."""
        self._attachments.add(name, data, self.replacing, self.complete)

    def stage_attachments(self) -> list[tuple[Staged, dict[str, Any]]]:
        """Each, with its name and role."""
        staged = []
        for number, (name, content) in enumerate(self._attachments.files.items()):
            details = self._attachments.details(name, content, self.replacing)
            sink = self.create(f"{ROLE}.{number}")
            sink.write(content)
            staged.append((sink.finish(), details))
        return staged

    def rejects(self) -> Rejects:
        """Once published."""
        return Rejects(self.folder, self.own.rejects)

    def publish(
        self, settings: dict[str, Any], files: dict[str, str], contents: dict[str, Any] | None
    ) -> None:
        """Gives `files` (final name: staged name) their names, under a manifest of `contents`."""
        if contents is not None:
            sink = self.create(_MANIFEST)
            sink.write(manifest.encode(contents))
            files = {**files, self.own.manifest: sink.finish().name}
        commit = Commit(self.old_files(files), files)
        self._log(settings, {"commit": asdict(commit)})
        self.committed = True
        commit.apply(self.folder, self.own)
        self.published = True

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        """What publishing those names would remove. Raises if that is not allowed."""
        return [] if self.complete else self._existing.files(self.replacing, new)

    def shortage(self, error: BaseException) -> str | None:
        """The space used and left, in words, if `error` is for lack of it."""
        return space.describe(self.folder, self.own.staging) if space.cure(error) else None

    def release(self) -> None:
        """Unlocks, and removes the staging unless a later run can go on from it."""
        for file in self._files:
            with contextlib.suppress(OSError):  # what matters in them is synced
                file.close()
        self._journal = None
        if self._lock is None:
            return
        with contextlib.closing(self._lock):
            self._leave()

    def _leave(self) -> None:
        self.kept = not self.published  # until it is known to be removed
        if self.published:
            self._remove_merged_parts()
        left = Leftovers() if self.published else Leftovers.read(self.folder, self.own)
        if left.commit or left.unreadable:
            self.committed = not left.unreadable
        elif left.resumable:
            self._clear(but=(file["name"] for file in left.files()))
            self._left = self.folder.read(self.own.staged(JOURNAL))
        else:
            self.kept = False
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
        if self._lock is not None:
            self._lock.close()

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        was_there = self.folder.is_folder(self.own.staging)
        # No lock for this, so that any number of jobs may share a dataset, on a read-only disk too.
        if resume and not was_there and self._resume_complete(resume):
            return
        try:
            self._take_lock()
        except OSError as error:
            looking = error.errno in _READ_ONLY and self._is_idle()
            if resume and looking and self._resume_complete(resume):
                return
            raise
        left = self._take_over() if was_there else Leftovers.read(self.folder, self.own)
        if left.commit:
            left = self._roll_forward(left, left.commit)
        parts = was_there and self._has_parts_to_discard()
        if resume:
            left = left.intact(self.folder, self.own)
            self.replacing = left.replaces
            if left.resumable:
                resume(left)
            elif self._resume_complete(resume):
                self._remove()
                self._lock = None
                return
        else:
            self._refuse_to_discard(left)
        old = self.old_files()
        if not resume:
            left = Leftovers(bool(old) and not self._existing.lone, settings)
        if was_there:
            self.folder.abandon_uploads(self.own.staging)
        self._go_on_from(left)
        if parts:
            self.parts.remove()

    def _go_on_from(self, left: Leftovers) -> None:
        if left.resumable:
            self._write_journal(left)
            self._clear(but=(file["name"] for file in left.files()))
        else:
            self._clear()
        self.shards = len(left.shards)

    def _has_parts_to_discard(self) -> bool:
        """Raises if it has some that must stay."""
        names = self.parts.names()
        if any(self.folder.each(self.parts.is_live, names)):
            raise self._busy()
        if (not self.replacing or self._existing.lone) and any(map(self.parts.is_begun, names)):
            merge = "finish them and run `recstream merge`, or " * any(map(Part.named, names))
            raise self._existing.refusal(
                f"is unfinished, with parts in {_printable(self.own.staging)}; "
                f'{merge}pass if_exists="overwrite" to start again'
            )
        return bool(names) or self.parts.replacing

    def _remove_merged_parts(self) -> None:
        """Before the journal, whose commit keeps new parts from starting among the old."""
        self.parts.remove()

    def _refuse_to_discard(self, left: Leftovers) -> None:
        if not left.shards and not left.unreadable:
            return
        what = _counted(len(left.shards), "finished shard") if left.shards else "a damaged journal"
        unfinished = f"is unfinished, with {what} in {_printable(self.own.staging)}"
        if not self.replacing:
            raise self._existing.refusal(
                f'{unfinished}; pass if_exists="resume" to go on, '
                'or if_exists="overwrite" to start again'
            )
        if self._existing.lone and left.shards and not left.shards[0]["last"]:
            raise self._existing.refusal(
                f"{unfinished}; finish that dataset, or remove that folder"
            )

    def _is_idle(self) -> bool:
        """Whether the staging is a mere remnant."""
        left = Leftovers.read(self.folder, self.own)
        return not (left.is_publishing(self.folder, self.own) if left.commit else left.resumable)

    def _resume_complete(self, resume: Resume) -> bool:
        if contents := self._existing.complete():
            resume(contents)
            self.complete = True
        return self.complete

    def _busy(self) -> _ExistsError:
        problem = "is being written by another writer; wait for it, or stop it"
        return self._existing.refusal(problem, errno.EBUSY)

    def _take_lock(self) -> Handle:
        self._lock = self.folder.lock(self.own.staged(LOCK))
        if self._lock is None:
            raise self._busy()
        return self._lock

    def _take_over(self) -> Leftovers:
        """A killed writer's last steps can be seen, yet may not be on stable storage."""
        left = Leftovers.read(self.folder, self.own)
        if self.folder.is_folder(self.own.indexes):
            self.folder.sync(self.own.indexes)
        self.folder.sync()
        self.folder.sync(self.own.staging)
        return left

    def _roll_forward(self, left: Leftovers, commit: Commit) -> Leftovers:
        if not left.can_publish(self.folder, self.own):
            return replace(left, replaces=True, commit=None)  # what is lost must be written again
        if left.is_publishing(self.folder, self.own):
            self._write_journal(left)
            self.folder.abandon_uploads(*commit.new)  # a large copy is an upload too
            commit.apply(self.folder, self.own, again=True)
        self._close_journal()
        self._remove_merged_parts()
        self._clear()
        return Leftovers()

    def _write_journal(self, left: Leftovers) -> None:
        """Anew, since the old one may end in a torn line, or in one whose sync failed."""
        self._journal = self.folder.restart(
            self.own.staged(JOURNAL), journal.encode(left.entries())
        )
        self._files.append(self._journal)

    def _close_journal(self) -> None:
        """Before it is removed: on some file systems its name stays taken while it is open."""
        file, self._journal = self._journal, None
        if file is not None:
            file.close()

    def _log(self, settings: dict[str, Any], entry: dict[str, Any]) -> None:
        entries = [entry] if self.shards else [{"settings": settings}, entry]
        if self._journal is None:
            self._files.append(self.folder.create(self.own.staged(JOURNAL)))
            self._journal = self._files[-1]
            entries = Leftovers().entries() + entries
        self.folder.sync(self.own.staging)  # an entry must not outlast the files that it names
        self._journal.write(memoryview(journal.encode(entries)))
        self._journal.sync()

    def _clear(self, but: Iterable[str] | None = None) -> None:
        """Keeps only the lock, any parts and, with `but`, the journal and those files."""
        names = self.folder.names(self.own.staging)
        if but is None and JOURNAL in names:
            # First and for good, since it must not outlast the files that it names.
            self.folder.remove(self.own.staged(JOURNAL))
            self.folder.sync(self.own.staging)
        kept = {LOCK, JOURNAL, PARTS, *(but or ())}
        self.folder.each(self.folder.remove, [self.own.staged(n) for n in names if n not in kept])

    def _remove(self) -> None:
        self._clear()
        self._remove_lock()

    def _remove_lock(self) -> None:
        """And the folder, if that was the last in it."""
        self.folder.remove(self.own.staged(LOCK))
        self.forget()  # NFS keeps a removed file in its folder while it is open
        self.folder.remove_if_empty(self.own.staging)
