"""The private folder in which a dataset is built, from taking it over to publishing it."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from recstream._commit import manifest
from recstream._commit.attachments import ROLE, Attachments
from recstream._commit.commit import Commit, Publishing
from recstream._commit.existing import Existing
from recstream._commit.hold import Hold
from recstream._commit.journalling import Journal
from recstream._commit.leftovers import Leftovers
from recstream._commit.parts import Part, Parts
from recstream._commit.proof import ALWAYS_READ, Prover, Written
from recstream._commit.replaced import Replaced
from recstream._failures import annotate
from recstream._io import space
from recstream._io.checksum import Checksum
from recstream._io.folder import File, Folder, Handle
from recstream._io.names import JOURNAL
from recstream._io.sink import SMALL_BUFFER, Sink, Staged
from recstream._message import OVERWRITE, RESUME, START_AGAIN
from recstream._wording import counted, printable
from recstream.errors import DisturbedError, ExistsError

_MANIFEST = "manifest"
_TORN = "Its publishing had begun and could not be undone, so the dataset is not whole"
_OVERTAKEN = "Its publishing had begun, and is left to the other writer"
_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)

# Is given the unfinished run, or the manifest, that is about to be resumed, and may refuse it.
Resume = Callable[[Leftovers | dict[str, Any]], None]


class Rejects(NamedTuple):
    folder: Folder
    name: str
    start: int = 0  # the position that the file gives to this writer's first input


class Staging:
    """Holds the output's lock from construction to `release`. One thread uses it at a time.

    It claims the staging before it changes anything, and stops once that claim is gone.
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
        self.shards = 0  # journalled; after `release`, those that a resume would keep
        self.complete = False
        self.committed = False
        self.published = False
        self.torn = ""  # what became of a commit that it has neither finished nor undone, in words
        self.kept = False  # whether `release` left something to resume
        self._existing = existing
        self._part = part
        self.parts = Parts(self.folder, self.own)
        self._attachments = Attachments(existing)
        self.replacing = if_exists == "overwrite"
        self._files: dict[str, File] = {}  # those that are open, or not yet journalled
        self._prover = Prover({})
        self._journal = Journal(self.folder, self.own, self._prover.versions, self.require_claim)
        self._publishing: Publishing | None = None
        self._left: bytes | None = None  # the journal, if it was `kept`
        self._hold: Hold | None = None
        try:
            self._begin(settings, resume if if_exists == "resume" else None)
        except BaseException as error:
            if shortage := self.shortage(error):
                annotate(error, f"{shortage}. {space.cure(error)}, then run it again")
            self.give_up(error)
            raise

    def create(self, name: str, buffer_size: int = SMALL_BUFFER, marked: bool = False) -> Sink:
        self.require_claim()
        self._files[name] = self.folder.create(self.own.staged(name))
        return Sink(self._files[name], name, buffer_size, Checksum(marked))

    def reopen(self, staged: Staged) -> Sink:
        """A journalled file, to go on with. Whatever came after the journal's entry is dropped."""
        self.require_claim()
        file = self.folder.reopen(self.own.staged(staged.name), staged.size)
        self._files[staged.name] = file
        return Sink(file, staged.name, SMALL_BUFFER, Checksum(size=staged.size, crc=staged.crc32c))

    def freeze(self, log: Staged) -> Staged:
        """For publishing it."""
        return replace(log, name=self.folder.freeze(self.own.staged(log.name)).rpartition("/")[2])

    def add_shard(self, settings: dict[str, Any], shard: dict[str, Any]) -> None:
        """Journals a shard whose files are synced."""
        for file in shard["files"].values():
            name = self.own.staged(file["name"])
            if self._files.pop(file["name"]).suspect:
                self._prover.require(self.folder, name, Written.of(file))
            elif file["size"] > ALWAYS_READ:
                self._prover.note(self.folder, name)
        self._journal.add_shard(settings, shard)
        self.shards += 1

    def allow_another_total(self) -> None:
        if self.shards:
            self._journal.add_miscounted()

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
        self, settings: dict[str, Any], staged: dict[str, str], contents: dict[str, Any]
    ) -> None:
        """Gives each file of `contents` its name. `staged` has their names until then.

        `contents` becomes the manifest, unless the output is a lone file.
        """
        new, own = dict(staged), self.own
        written = {file["name"]: Written.of(file) for file in contents["files"]}
        if not self._existing.lone:
            sink = self.create(_MANIFEST)
            sink.write(manifest.encode(contents))
            done = sink.finish()
            new[own.manifest], written[own.manifest] = done.name, Written(done.size, done.crc32c)
        old = self.old_files(new)
        for name in self._attachments.in_the_way(contents["files"], old):
            if self._prover.flaw(self.folder, name, written[name]):
                old.append(name)
            else:  # another dataset shares it, or a user has put it there
                del new[name], written[name]
        commit = Commit(old, new, written)
        publishing = Publishing(commit, self.folder, own, self._prover, self.require_claim)
        self.require_claim()
        publishing.waiting(again=False)
        self._publishing = publishing
        self._journal.add_commit(settings, commit)
        self.committed = True
        publishing.apply()
        self.published = True

    def vouch(self, versions: dict[str, str]) -> None:
        """Takes the versions at which files that it did not write were found sound."""
        self._prover.versions.update(versions)

    @contextlib.contextmanager
    def reading(self, name: str, file: dict[str, Any]) -> Iterator[str]:
        """Yields a staged file's name in the folder. What was read counts only if that is sound."""
        try:
            yield self.own.staged(name)
        finally:
            self._prover.require(self.folder, self.own.staged(name), Written.of(file))

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        """What publishing those names would remove. Raises if that is not allowed."""
        return [] if self.complete else self._existing.files(self.replacing, new)

    def shortage(self, error: BaseException) -> str | None:
        """The space used and left, in words, if `error` is for lack of it."""
        return space.describe(self.folder, self.own.staging) if space.cure(error) else None

    def require_claim(self) -> None:
        if self._hold is not None and not self._keeps_its_claim(self._hold):
            self._hold.require()

    def diagnosed(self, error: BaseException) -> BaseException:
        """`error`, or the disturbance of the staging that is behind it."""
        return self._hold.diagnosed(error) if self._hold else error

    def aftermath(self) -> str:
        """What a run that was released unpublished has left, in words."""
        place = printable(self.folder.path(self.own.staging))
        if self.torn:
            return self.torn
        if self.committed:
            return f"The dataset is whole in {place}, and only its publishing is unfinished"
        verb = "is" if self.shards == 1 else "are"
        shards = f"; {counted(self.shards, 'finished shard')} {verb} kept in {place}"
        return "Nothing was published" + shards * bool(self.shards)

    def next_step(self, resumable: bool = True) -> str:
        """After a `DisturbedError`. With no journal, a resume would take old files for new."""
        forgotten = not self.kept and (self.replacing or self.torn)
        way = RESUME if resumable and not forgotten else OVERWRITE
        return "Unless another writer is at work there, run it again with " + way

    def give_up(self, error: BaseException, on_commit: str = "", resumable: bool = True) -> None:
        """Releases after `error`. If a disturbance is behind that, raises it in its place.

        Either is told what is left. `on_commit` says so if only the publishing is unfinished.
        """
        found = self.diagnosed(error)
        with contextlib.suppress(Exception):  # the outcome stands, and the next writer clears up
            self.release()
        if self.committed and on_commit:
            annotate(found, on_commit)
        elif self.torn or isinstance(found, DisturbedError):
            annotate(found, f"{self.aftermath()}. " + self.next_step(resumable))
        if found is not error:
            raise found from found.__cause__

    def release(self) -> None:
        """Unlocks, and removes the staging unless a later run can go on from it."""
        files: list[Handle] = [*self._files.values(), self._journal]
        for file in files:
            with contextlib.suppress(OSError):  # what matters in them is synced
                file.close()
        if self._hold is None:
            return
        with contextlib.closing(self._hold) as hold, contextlib.closing(self._journal):
            self.kept = not self.published  # until it is known to be removed
            if not self._keeps_its_claim(hold):
                self._leave_untouched(hold)
            elif hold.has_claimed or not hold.has_a_rival():  # alive, if there are no locks
                self._leave(hold)

    def _keeps_its_claim(self, hold: Hold) -> bool:
        """If a cleaner has taken the claim alone, it is made again."""
        if not hold.is_lost():
            return True
        if self._is_undisputed():
            hold.renew()
        return not hold.is_lost()

    def _is_undisputed(self) -> bool:
        """Whether no other writer can have come and gone."""
        return self._journal.is_as_written()

    def _leave(self, hold: Hold) -> None:
        if self.published:
            self._remove_merged_parts()
        left = Leftovers() if self.published else self._wind_up()
        if left.commit or left.unreadable:
            self.committed = not left.unreadable
        elif left.resumable:
            hold.clear(but=(file["name"] for file in left.files()))
            if self.shards:
                self.shards = len(left.intact(self.folder, self.own).shards)
            self._left = self.folder.read(self.own.staged(JOURNAL))
        else:
            self.kept = False
            self._remove(hold)
        hold.unclaim()

    def _wind_up(self) -> Leftovers:
        """Has the journal say what is true of a run that has failed, and returns that."""
        self._journal.mend()
        left = Leftovers.read(self.folder, self.own)
        if left.commit and self._publishing and not self._publishing.can_finish():
            self.committed, self.torn = False, _TORN  # which stands if undoing raises
            left, undone = self._undo(self._publishing, left)
            self.torn = "" if undone else _TORN
        self._journal.close()
        return left

    def _undo(self, publishing: Publishing, left: Leftovers) -> tuple[Leftovers, bool]:
        """What is then left, and whether the final names are as they were."""
        assert left.commit is not None
        undone, of_parts = publishing.undo(restage=True), left.commit.is_of_parts
        # What is lost must be written again, and replace whatever has the final names.
        if of_parts and (left.commit.old or not undone):
            self.parts.mark_replacing()
        left = replace(left, commit=None, replaces=left.replaces or not (undone or of_parts))
        self._journal.restart(left)
        return left, undone

    def _leave_untouched(self, hold: Hold) -> None:
        """The staging is gone, or another's. If nobody else will, it puts the final names back."""
        self.shards, self.kept = 0, False
        if self._publishing and self.committed and not self.published:
            self.committed, self.torn = False, _OVERTAKEN
            if not hold.has_a_rival() and not self._publishing.has_its_manifest():
                self.torn = _TORN  # which stands if undoing raises
                self.torn = "" if self._publishing.undo(restage=False) else _TORN

    def discard(self) -> None:
        """Removes what `release` kept, unless another writer has taken over since."""
        left, self._left = self._left, None
        if left is None or self.folder.read(self.own.staged(JOURNAL)) != left:
            return
        with contextlib.suppress(ExistsError), contextlib.closing(self._take_hold()) as hold:
            self._remove(hold)
            self.shards = 0

    def forget(self) -> None:
        """Drops a forked child's copy of the lock, which would otherwise outlive the writer."""
        if self._hold is not None:
            self._hold.close()

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        was_there = self.folder.is_folder(self.own.staging)
        # No lock for this, so that any number of jobs may share a dataset, on a read-only disk too.
        if resume and not was_there and self._resume_complete(resume):
            return
        try:
            hold = self._take_hold()
        except OSError as error:
            looking = error.errno in _READ_ONLY and self._is_idle()
            if resume and looking and self._resume_complete(resume):
                return
            raise
        left = self._take_over() if was_there else Leftovers.read(self.folder, self.own)
        left = self._end_any_commit(hold, left)
        parts = was_there and self._has_parts_to_discard()
        if resume:
            left = left.intact(self.folder, self.own)
            self.replacing = left.replaces
            if left.resumable:
                resume(left)
            elif self._resume_complete(resume):
                self._remove(hold)
                self._hold = None
                return
        else:
            self._refuse_to_discard(left)
        old = self.old_files()
        if not resume:
            left = Leftovers(bool(old) and not self._existing.lone, settings)
        self._go_on_from(hold, left, was_there)
        if parts:
            self.parts.remove()

    def _go_on_from(self, hold: Hold, left: Leftovers, was_there: bool = True) -> None:
        hold.claim()
        if was_there:
            self.folder.abandon_uploads(self.own.staging)
        self._start_afresh(left.versions)
        self.shards = len(left.shards)
        if left.resumable:
            self._journal.restart(left)
            hold.clear(but=(file["name"] for file in left.files()))
        else:
            hold.clear()

    def _start_afresh(self, versions: dict[str, str]) -> None:
        self._journal.close()
        self._prover = Prover(versions)
        self._journal = Journal(self.folder, self.own, versions, self.require_claim)

    def _has_parts_to_discard(self) -> bool:
        """Raises if it has some that must stay."""
        names = self.parts.names()
        if any(self.folder.each(self.parts.is_live, names)):
            raise self._busy()
        if (not self.replacing or self._existing.lone) and any(map(self.parts.is_begun, names)):
            merge = "finish them and run `recstream merge`, or " * any(map(Part.named, names))
            raise self._existing.refusal(
                f"is unfinished, with parts in {printable(self.own.staging)}; {merge}" + START_AGAIN
            )
        return bool(names) or self.parts.replacing

    def _remove_merged_parts(self) -> None:
        """Before the journal, whose commit keeps new parts from starting among the old."""
        self.parts.remove()

    def _refuse_to_discard(self, left: Leftovers) -> None:
        if not left.shards and not left.unreadable:
            return
        what = counted(len(left.shards), "finished shard") if left.shards else "a damaged journal"
        unfinished = f"is unfinished, with {what} in {printable(self.own.staging)}"
        if not self.replacing:
            raise self._existing.refusal(
                f"{unfinished}; pass " + RESUME + " to go on, or " + OVERWRITE + " to start again"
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

    def _busy(self) -> ExistsError:
        problem = "is being written by another writer; wait for it, or stop it"
        return self._existing.refusal(problem, errno.EBUSY)

    def _take_hold(self) -> Hold:
        self._hold = Hold.take(self.folder, self.own)
        if self._hold is None:
            raise self._busy()
        return self._hold

    def _take_over(self) -> Leftovers:
        """A killed writer's last steps can be seen, yet may not be on stable storage."""
        left = Leftovers.read(self.folder, self.own)
        if self.folder.is_folder(self.own.indexes):
            self.folder.sync(self.own.indexes)
        self.folder.sync()
        self.folder.sync(self.own.staging)
        return left

    def _end_any_commit(self, hold: Hold, left: Leftovers) -> Leftovers:
        """Finishes one that was cut short, or else undoes it. Returns what is then left."""
        if left.commit is None:
            Replaced(self.folder, self.own).restore(lambda: self._existing.files(replacing=True))
            return left
        hold.claim()  # first, since its writer may be alive
        commit, prover = left.provable_commit(self.folder, self.own), Prover(left.versions)
        publishing = Publishing(commit, self.folder, self.own, prover, self.require_claim)
        if publishing.can_finish():
            self._publishing, self.committed = publishing, True
            if left.is_publishing(self.folder, self.own):
                self._journal.restart(replace(left, commit=commit))
                self.folder.abandon_uploads(*commit.new)  # a large copy is an upload too
            publishing.apply(again=True)
            self._publishing, self.committed, left = None, False, Leftovers()
            self._start_afresh({})
            self._remove_merged_parts()
            hold.clear()
        else:
            left, _ = self._undo(publishing, left)
        return left

    def _remove(self, hold: Hold) -> None:
        hold.clear()
        hold.remove()
