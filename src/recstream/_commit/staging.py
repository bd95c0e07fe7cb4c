"""The private folder in which a dataset is built, from taking it over to publishing it."""

from __future__ import annotations

import contextlib
import enum
import errno
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from recstream._commit import refusals
from recstream._commit.checkpoint import Checkpoint, OpenFiles, ResumePoint
from recstream._commit.commit import Commit, Publishing
from recstream._commit.existing import Existing
from recstream._commit.hold import Hold
from recstream._commit.journal_writer import Journal
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import ATTACHMENT, REJECTS, Entry, Intent, Manifest, Settings
from recstream._commit.parts import Part, Parts
from recstream._commit.proof import ALWAYS_READ, Prover, Written
from recstream._commit.replaced import Replaced
from recstream._commit.shares import Helpers, Spread
from recstream._commit.staged_files import StagedFiles
from recstream._io.folder import Folder, Handle
from recstream._io.names import FAR_SPOOL, JOURNAL, OwnNames
from recstream._io.sink import Staged
from recstream._message import START_AGAIN
from recstream._wording import printable
from recstream.errors import ExistsError

_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)

# A commit's last step, which rebuilds the files that describe the whole folder. It is given the
# manifest if that is at hand. A run that finds its work finished calls it with no commit.
Describe = Callable[[Folder, OwnNames, Manifest | None, Commit | None], list[str]]


class State(enum.Enum):
    """WRITING -> COMMITTED -> PUBLISHED, or FOUND -> PUBLISHED.

    A commit that loses a file is undone, which leads back to WRITING, or else to TORN.
    """

    WRITING = enum.auto()
    FOUND = enum.auto()  # a resume has found its work finished, and holds no lock
    COMMITTED = enum.auto()  # it will be published: if not now, by the next writer
    PUBLISHED = enum.auto()
    TORN = enum.auto()
    OVERTAKEN = enum.auto()  # another writer has taken its commit over


class Rejects(NamedTuple):
    folder: Folder
    name: str
    start: int = 0  # the position that the file gives to this writer's first input


class Staging(StagedFiles):
    """Holds the output's lock from `open` to `release`. One thread uses it at a time.

    It claims the staging before it changes anything, and stops once that claim is gone.
    """

    def __init__(
        self, existing: Existing, spool_dir: Folder | None = None, describe: Describe | None = None
    ) -> None:
        super().__init__(existing, spool_dir)
        self.warnings: list[str] = []  # from `describe`
        self.spread: Spread | None = None  # for the copies of its commit
        self._describe = describe
        self.existing = existing
        self.parts = Parts(self.folder, self.own)
        self.state = State.WRITING
        self.replacing = False
        self.progress: Leftovers | None = None  # that a resume would keep, once it is released
        self.manifest: Manifest | None = None  # of the dataset, once it is published or found
        self.kept = False  # whether `release` left something to resume
        self.ended: Leftovers | None = None  # a run whose commit it has found, and finished
        self._prover = Prover({})
        self._journal = Journal(self.folder, self.own, self._prover.versions, self.require_claim)
        self._publishing: Publishing | None = None
        self._left: bytes | None = None  # the journal, if it was `kept`
        self._hold: Hold | None = None
        self._was_there = True

    @property
    def published(self) -> bool:
        return self.state is State.PUBLISHED

    @property
    def committed(self) -> bool:
        return self.state in (State.COMMITTED, State.PUBLISHED)

    @property
    def broken(self) -> bool:
        return self.state in (State.TORN, State.OVERTAKEN)

    def open(
        self, if_exists: str, settings: Settings, accept: Callable[[ResumePoint], None]
    ) -> None:
        """Starts anew, goes on with an unfinished run, or finds the work finished.

        `accept` is given what is about to be resumed, and may refuse it. Subclasses say where to
        look and what to hold, through the five methods that this calls.
        """
        resuming, self.replacing = if_exists in ("resume", "append"), if_exists == "overwrite"
        left = None
        if not (finished := resuming and self._finished_before()):
            left = self._acquire(resuming)
            finished = resuming and self._finished_after(left)
        if finished:
            accept(finished)
            self._stand_down()
            return
        assert left is not None
        if resuming:
            left = refusals.accepted(left, lambda left: accept(left.resume_point()))
        self._start(left if resuming else None, settings)

    def _finished_before(self) -> ResumePoint | None:
        """With no lock, so that any number of jobs may share a dataset, on a read-only disk too."""
        is_clear = self.existing.adding or not self.folder.is_folder(self.own.staging)
        return self._finished() if is_clear else None

    def _finished_after(self, left: Leftovers) -> ResumePoint | None:
        return None if left.resumable else self._finished()

    def _finished(self) -> ResumePoint | None:
        if adding := self.existing.adding:
            self.manifest = self.existing.complete()
            return ResumePoint.after(adding.done) if adding.done else None
        self.manifest = self.existing.resumable()
        return ResumePoint.of(self.manifest) if self.manifest else None

    def _acquire(self, resuming: bool) -> Leftovers:
        """Takes the lock, and refuses to discard unfinished work. Returns what can be resumed."""
        self._was_there = self.folder.is_folder(self.own.staging)
        try:
            hold = self._take_hold()
        except OSError as error:
            is_read_only = resuming and error.errno in _READ_ONLY
            if is_read_only and self._is_idle() and self.existing.complete():
                return Leftovers()
            raise
        left = self._recover(hold)
        if self._was_there:
            self._refuse_to_discard_parts()
        if resuming:
            left = refusals.resumable_by(self.existing, left, self.spool_dir is not None)
            left = left.intact(self.folder, self.own, self.spool_dir)
            self.replacing = left.replaces
        else:
            self.refuse_to_discard(left)
        return left

    def _start(self, resumed: Leftovers | None, settings: Settings) -> None:
        replaces = bool(self.old_files()) and not self.existing.lone
        self.go_on_from(resumed or Leftovers(replaces, settings), self._was_there)
        if self._was_there:
            self.parts.remove()

    def _stand_down(self) -> None:
        self.state = State.FOUND
        if self._hold is not None:
            self._remove(self._hold)
            self._hold = None

    def take_over(self) -> Leftovers:
        """In place of `open`, for a merge. It only ends an earlier commit, so loses nothing."""
        return self._recover(self._take_hold())

    def go_on_from(self, left: Leftovers, may_have_uploads: bool = False) -> None:
        """Claims the staging, and clears it of all but the parts and what `left` names."""
        hold = self._hold or self._take_hold()
        hold.claim()
        if may_have_uploads:
            self.folder.abandon_uploads(self.own.staging)
        intent = self.existing.adding.intent if self.existing.adding else None
        self._start_afresh(left.versions, intent)
        self.progress = left if left.has_progress else None
        if left.resumable:
            self._journal.restart(replace(left, intent=intent))
        self._clear(hold, left)

    def refuse_to_discard(self, left: Leftovers) -> None:
        refusals.refuse_to_discard(self.existing, left, self.replacing)

    def add_shard(self, settings: Settings, shard: Checkpoint) -> None:
        """Journals a shard whose files are synced."""
        self._finish(shard)
        self._journal.add_shard(settings, shard)

    def add_spooled(self, settings: Settings, spooled: Checkpoint) -> None:
        """The same for a shuffle's spool."""
        self._finish(spooled)
        self._journal.add_spooled(settings, spooled)

    def add_open(self, settings: Settings, files: OpenFiles, state: dict[str, Any]) -> None:
        """A checkpoint inside files that are synced."""
        self.save_attachments()
        self.require_claim()
        self.unfinished.save(files, self._journal.run.steps, state)
        self._journal.add_open(settings, files)

    def _finish(self, end: Checkpoint) -> None:
        for file in end.files.values():
            folder, name = self.unfinished.place_of(file.name)
            closed, is_large = self._files.pop(file.name), file.size > ALWAYS_READ
            if closed.suspect or (is_large and closed.was_replaced()):
                self._prover.require(folder, name, Written.of(file))
            elif is_large:
                self._prover.note(folder, name)
        self.save_attachments()

    def allow_another_total(self) -> None:
        if self._journal.run.has_progress:
            self._journal.add_miscounted()

    def attach(self, name: object, data: object) -> None:
        """Unlike the other methods, it is for the caller's thread, before `publish`."""
        if self.existing.adding and self.existing.adding.done:
            self.attachments.checked(name, data)
        else:
            self.attachments.add(name, data, self.replacing, self.state is State.FOUND)

    def rejects(self) -> Rejects | None:
        """Once published."""
        files = self.manifest.with_role(REJECTS) if self.manifest else []
        start = self.existing.adding.start if self.existing.adding else 0
        return Rejects(self.folder, files[0].name, start) if files else None

    def publish(self, manifest: Manifest, staged: dict[str, str]) -> None:
        """Gives its files and the attachments their names. `staged` has the files' until then."""
        new, files = dict(staged), list(manifest.files)
        for number, (name, content) in enumerate(self.attachments.files.items()):
            files.append(self.attachments.entry(name, content, self.replacing))
            new[name] = self.put(f"{ATTACHMENT}.{number}", content).name
        self._commit(replace(manifest, files=files), new)
        self.state = State.PUBLISHED

    def confirm_found(self) -> bool:
        """In place of `publish`, if `open` found the work finished. Returns whether it did."""
        if self.state is State.FOUND:
            self._describe_folder(self.manifest, None)
            self.state = State.PUBLISHED
        return self.published

    def _commit(self, manifest: Manifest, new: dict[str, str]) -> None:
        own, adding, self.manifest = self.own, self.existing.adding, self.existing.base
        if adding:
            manifest = adding.without_what_is_there(manifest)
            new = {file.name: new[file.name] for file in manifest.files}
            if adding.changes_nothing(manifest):
                return
        written = {file.name: Written.of(file) for file in manifest.files}
        self.manifest = adding.joined(manifest) if adding else manifest
        if not self.existing.lone:
            done = self.put("manifest", self.manifest.encode())
            new[own.manifest], written[own.manifest] = done.name, Written.of(done)
        old = self.old_files(new)
        for name in self.attachments.in_the_way(manifest, old):
            if self._prover.flaw(self.folder, name, written[name]):
                old.append(name)
            else:  # another dataset shares it, or a user has put it there
                del new[name], written[name]
        commit = Commit(old, new, written)
        if adding and adding.base:
            self.existing.complete()
            commit = adding.onto_its_base(commit, self.manifest, own)
        publishing = Publishing.of(commit, self.folder, own, self._prover, self.require_claim)
        if self.spread and self._hold:
            publishing.helpers = Helpers(self.spread, self._hold.require)
        self.require_claim()
        publishing.waiting(again=False)
        self._publishing = publishing
        self._journal.add_commit(manifest.settings, commit)
        self.state = State.COMMITTED
        publishing.apply()
        self._describe_folder(self.manifest, commit)

    def _describe_folder(self, manifest: Manifest | None, commit: Commit | None) -> None:
        if self._describe:
            self.warnings = self._describe(self.folder, self.own, manifest, commit)

    def vouch(self, versions: dict[str, str]) -> None:
        """Takes the versions at which files that it did not write were found sound."""
        self._prover.versions.update(versions)

    @contextlib.contextmanager
    def reading(self, name: str, file: Entry | Staged) -> Iterator[None]:
        """Around reads of that file of the folder. What was read counts only if it is sound."""
        try:
            yield
        finally:
            self._prover.require(self.folder, name, Written.of(file))

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        """What publishing those names would remove. Raises if that is not allowed."""
        return [] if self.state is State.FOUND else self.existing.in_the_way(self.replacing, new)

    def require_claim(self) -> None:
        if self._hold is not None and not self._keeps_its_claim(self._hold):
            self._hold.require()

    def doubt(self) -> str | None:
        """What to warn of, once it is open."""
        return self._hold.doubt() if self._hold else None

    def diagnosed(self, error: BaseException) -> BaseException:
        """`error`, or the disturbance of the staging that is behind it."""
        return self._hold.diagnosed(error) if self._hold else error

    def release(self) -> None:
        """Unlocks, and removes the staging unless a later run can go on from it.

        If that fails the outcome stands, and the next writer clears up.
        """
        files: list[Handle] = [*self._files.values(), self._journal]
        for file in files:
            with contextlib.suppress(Exception):  # what matters in them is synced
                file.close()
        if (hold := self._hold) is None:
            return
        self.kept = not self.published  # until it is known to be removed
        self.progress = self._journal.run if self._journal.run.has_progress else self.progress
        with (
            contextlib.suppress(Exception),
            contextlib.closing(hold),
            contextlib.closing(self._journal),
        ):
            if not self._keeps_its_claim(hold):
                self._leave_untouched(hold)
            elif hold.has_claimed or not hold.has_a_rival():  # alive, if there are no locks
                self._leave(hold)

    def discard(self) -> None:
        """Removes what `release` kept, unless another writer has taken over since."""
        left, self._left = self._left, None
        if left is None or self.folder.read(self.own.staged(JOURNAL)) != left:
            return
        with contextlib.suppress(ExistsError), contextlib.closing(self._take_hold()) as hold:
            self._remove(hold)
            self.progress = None

    def forget(self) -> None:
        """Drops a forked child's copy of the lock, which would otherwise outlive the writer."""
        if self._hold is not None:
            self._hold.close()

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
            self.state = State.WRITING if left.unreadable else State.COMMITTED
        elif left.resumable:
            self._clear(hold, left)
            if self.progress:
                self._note_progress(left)
            self._left = self.folder.read(self.own.staged(JOURNAL))
        else:
            self.kept, self.progress = False, None
            self._remove(hold)
        hold.unclaim()

    def _note_progress(self, left: Leftovers) -> None:
        """Open files are cut back, for a disk that is full, but not read: they may be huge."""
        kept = replace(left, open=None).intact(self.folder, self.own, self.spool_dir)
        if left.open and kept.steps == left.steps:
            with contextlib.suppress(OSError):
                if self.unfinished.cut_back(left.open):
                    kept = left
        self.progress = kept if kept.has_progress else None

    def _clear(self, hold: Hold, left: Leftovers) -> None:
        """Of all but the parts, and what is needed to go on from `left`."""
        hold.clear(but=left.names() if left.resumable else None)
        if self.spool_dir and FAR_SPOOL not in left.names():
            self.remove(FAR_SPOOL)

    def _wind_up(self) -> Leftovers:
        """Has the journal say what is true of a run that has failed, and returns that."""
        self._journal.mend()
        left = Leftovers.read(self.folder, self.own)
        publishing = self._publishing
        if (
            left.commit
            and publishing
            and not (_is_out(left, publishing) or publishing.can_finish())
        ):
            self.state = State.TORN  # which stands if undoing raises
            left, undone = self._undo(publishing, left)
            self.state = State.WRITING if undone else State.TORN
        self._journal.close()
        return left

    def _undo(self, publishing: Publishing, left: Leftovers) -> tuple[Leftovers, bool]:
        """What is then left, and whether the final names are as they were."""
        assert left.commit is not None
        undone, of_parts = publishing.undo(restage=True), left.commit.is_of_parts
        # What is lost must be written again, and replace whatever has the final names.
        if not left.intent or left.intent.base is None:
            if of_parts and (left.commit.old or not undone):
                self.parts.mark_replacing()
            left = replace(left, replaces=left.replaces or not (undone or of_parts))
        self._journal.restart(left := replace(left, commit=None))
        return left, undone

    def _leave_untouched(self, hold: Hold) -> None:
        """The staging is gone, or another's. If nobody else will, it puts the final names back."""
        self.progress, self.kept = None, False
        if self._publishing and self.state is State.COMMITTED:
            self.state = State.OVERTAKEN
            if not hold.has_a_rival() and not self._publishing.has_its_manifest():
                self.state = State.TORN  # which stands if undoing raises
                if self._publishing.undo(restage=False):
                    self.state = State.WRITING

    def _start_afresh(self, versions: dict[str, str], intent: Intent | None = None) -> None:
        self._journal.close()
        self._prover = Prover(versions)
        self._journal = Journal(self.folder, self.own, versions, self.require_claim, intent)

    def _refuse_to_discard_parts(self) -> None:
        parts = self.parts.listed()
        if any(map(parts.is_live, names := parts.names())):
            raise self._busy()
        if self.existing.adding:  # which has no other way to start again after a cluster's job
            names = list(filter(Part.named, names))
        if (not self.replacing or self.existing.lone) and any(map(parts.is_begun, names)):
            merge = "finish them and run `recstream merge`, or " * any(map(Part.named, names))
            raise self.existing.refusal(
                f"is unfinished, with parts in {printable(self.own.staging)}; {merge}" + START_AGAIN
            )

    def _remove_merged_parts(self) -> None:
        """Before the journal, whose commit keeps new parts from starting among the old."""
        self.parts.remove()

    def _is_idle(self) -> bool:
        """Whether the staging is a mere remnant."""
        left = Leftovers.read(self.folder, self.own)
        return not (left.is_publishing(self.folder, self.own) if left.commit else left.resumable)

    def _busy(self) -> ExistsError:
        problem = "is being written by another writer; wait for it, or stop it"
        return self.existing.refusal(problem, errno.EBUSY)

    def _take_hold(self) -> Hold:
        self._hold = Hold.take(self.folder, self.own)
        if self._hold is None:
            raise self._busy()
        return self._hold

    def _recover(self, hold: Hold) -> Leftovers:
        """Finishes a commit that was cut short, or else undoes it. Returns what is then left."""
        folder, own = self.folder, self.own
        left = Leftovers.read(folder, own)
        if self._was_there:  # a killed writer's last steps can be seen, yet may not be durable
            if folder.is_folder(own.indexes):
                folder.sync(own.indexes)
            folder.sync()
            folder.sync(own.staging)
        if left.commit is None:
            Replaced(folder, own).restore(lambda: self.existing.files(replacing=True))
            return left
        hold.claim()  # first, since its writer may be alive
        commit, prover = left.provable_commit(folder, own), Prover(left.versions)
        publishing = Publishing.of(commit, folder, own, prover, self.require_claim)
        if not (is_out := _is_out(left, publishing)) and not publishing.can_finish():
            return self._undo(publishing, left)[0]
        self._publishing, self.state = publishing, State.COMMITTED
        if left.is_publishing(folder, own):
            self._journal.restart(replace(left, commit=commit))
            folder.abandon_uploads(*commit.new)  # a large copy is an upload too
        if is_out:
            publishing.clear_up()
        else:
            publishing.apply(again=True)
        self._describe_folder(None, commit)
        self._publishing, self.state, self.ended = None, State.WRITING, left
        self._start_afresh({})
        self._remove_merged_parts()
        hold.clear()
        return Leftovers()

    def _remove(self, hold: Hold) -> None:
        self._clear(hold, Leftovers())
        hold.remove()


def _is_out(left: Leftovers, publishing: Publishing) -> bool:
    """An addition's manifest is like no old one, so once that has its name, it is never undone."""
    return left.intent is not None and publishing.has_its_manifest()
