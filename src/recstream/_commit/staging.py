"""The private staging folder in which a dataset is built, from locking it to publishing it."""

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

# A commit's last step, which rebuilds the files that describe the entire folder. It receives the
# manifest if that is already loaded. A run that finds its work finished passes no commit.
Describe = Callable[[Folder, OwnNames, Manifest | None, Commit | None], list[str]]


class State(enum.Enum):
    """WRITING -> COMMITTED -> PUBLISHED, or FOUND -> PUBLISHED.

    A commit that loses a file is undone. The state then returns to WRITING, or becomes TORN if the
    old files cannot be restored.
    """

    WRITING = enum.auto()
    FOUND = enum.auto()  # a resume found its work already finished, and holds no lock
    COMMITTED = enum.auto()  # this writer or the next one will publish the dataset
    PUBLISHED = enum.auto()
    TORN = enum.auto()
    OVERTAKEN = enum.auto()  # another writer has taken over this writer's commit


class Rejects(NamedTuple):
    folder: Folder
    name: str
    start: int = 0  # the position, in that file, of this writer's first input


class Staging(StagedFiles):
    """Holds the output's lock from `open` to `release`. Only one thread uses it at a time.

    It claims the staging folder before it changes anything, and stops if that claim disappears.
    """

    def __init__(
        self, existing: Existing, spool_dir: Folder | None = None, describe: Describe | None = None
    ) -> None:
        super().__init__(existing, spool_dir)
        self.warnings: list[str] = []  # from `describe`
        self.restarted: str | None = None  # the warning, if `open` discarded a converter's work
        self._found = Leftovers()  # all that an earlier run had left
        self.spread: Spread | None = None  # distributes the commit's copies over a cluster
        self._describe = describe
        self.existing = existing
        self.parts = Parts(self.folder, self.own)
        self.state = State.WRITING
        self.replacing = False
        self.progress: Leftovers | None = None  # after `release`, what a resume would keep
        self.manifest: Manifest | None = None  # of the dataset, once it is published or found
        self.kept = False  # whether `release` left something to resume
        self.ended: Leftovers | None = None  # an earlier run whose commit this one finished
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
        """Starts a new run, resumes an unfinished run, or finds the work already finished.

        `accept` receives the work that is about to be resumed, and may raise to reject it.
        Subclasses decide where to look and what to lock, by overriding the five methods that this
        method calls.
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
        if not self.progress and if_exists != "overwrite":
            self.restarted = refusals.restart(self._found, resuming)

    def _finished_before(self) -> ResumePoint | None:
        """Takes no lock, so that many jobs can share a dataset, even on a read-only disk."""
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
        """Takes the lock, and returns what can be resumed. Raises rather than discard work."""
        self._was_there = self.folder.is_folder(self.own.staging)
        try:
            hold = self._take_hold()
        except OSError as error:
            is_read_only = resuming and error.errno in _READ_ONLY
            if is_read_only and self._is_idle() and self.existing.complete():
                return Leftovers()
            raise
        left = self._found = self._recover(hold)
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
        """Replaces `open` for a merge.

        It only settles an earlier commit, so it discards nothing.
        """
        return self._recover(self._take_hold())

    def go_on_from(self, left: Leftovers, may_have_uploads: bool = False) -> None:
        """Claims the staging folder, and removes everything except the parts and `left`'s files."""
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
        """Journals a shuffle's finished spool file."""
        self._finish(spooled)
        self._journal.add_spooled(settings, spooled)

    def add_open(self, settings: Settings, files: OpenFiles, state: dict[str, Any]) -> None:
        """Records a checkpoint inside open files that have been synced."""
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
        """Unlike the other methods, this is called from the caller's thread, before `publish`."""
        if self.existing.adding and self.existing.adding.done:
            self.attachments.checked(name, data)
        else:
            self.attachments.add(name, data, self.replacing, self.state is State.FOUND)

    def rejects(self) -> Rejects | None:
        """Returns the location of the rejects file, once the dataset is published."""
        files = self.manifest.with_role(REJECTS) if self.manifest else []
        start = self.existing.adding.start if self.existing.adding else 0
        return Rejects(self.folder, files[0].name, start) if files else None

    def publish(self, manifest: Manifest, staged: dict[str, str]) -> None:
        """Publishes the files and attachments. `staged` maps final names to staged names."""
        new, files = dict(staged), list(manifest.files)
        for number, (name, content) in enumerate(self.attachments.files.items()):
            files.append(self.attachments.entry(name, content, self.replacing))
            new[name] = self.put(f"{ATTACHMENT}.{number}", content).name
        self._commit(replace(manifest, files=files), new)
        self.state = State.PUBLISHED

    def confirm_found(self) -> bool:
        """Replaces `publish` if `open` found the work finished. Returns whether that was so."""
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
        """Records the versions at which files from other writers were found intact."""
        self._prover.versions.update(versions)

    @contextlib.contextmanager
    def reading(self, name: str, file: Entry | Staged) -> Iterator[None]:
        """Wraps reads of a file, and raises afterwards unless the file is intact."""
        try:
            yield
        finally:
            self._prover.require(self.folder, name, Written.of(file))

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        """Returns the files that publishing `new` would remove. Raises if that is not allowed."""
        return [] if self.state is State.FOUND else self.existing.in_the_way(self.replacing, new)

    def require_claim(self) -> None:
        if self._hold is not None and not self._keeps_its_claim(self._hold):
            self._hold.require()

    def doubt(self) -> str | None:
        """Returns a warning to issue after `open`, or None."""
        return self._hold.doubt() if self._hold else None

    def diagnosed(self, error: BaseException) -> BaseException:
        """Returns a `DisturbedError` if interference caused `error`, and otherwise `error`."""
        return self._hold.diagnosed(error) if self._hold else error

    def release(self) -> None:
        """Unlocks, and removes the staging folder unless a later run can resume from it.

        A failure here does not change the run's outcome, and the next writer cleans up.
        """
        files: list[Handle] = [*self._files.values(), self._journal]
        for file in files:
            with contextlib.suppress(Exception):  # everything that matters is already synced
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
            elif hold.has_claimed or not hold.has_a_rival():  # without locks, a rival may be alive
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
        """Whether the claim holds. If a cleanup job removed only the claim, it is recreated."""
        if not hold.is_lost():
            return True
        if self._is_undisputed():
            hold.renew()
        return not hold.is_lost()

    def _is_undisputed(self) -> bool:
        """Whether it is certain that no other writer has used the staging folder meanwhile."""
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
        """Truncates open files to relieve a full disk. They may be huge, so they are not read."""
        kept = replace(left, open=None).intact(self.folder, self.own, self.spool_dir)
        if left.open and kept.steps == left.steps:
            with contextlib.suppress(OSError):
                if self.unfinished.cut_back(left.open):
                    kept = left
        self.progress = kept if kept.has_progress else None

    def _clear(self, hold: Hold, left: Leftovers) -> None:
        """Removes everything except the parts and the files that are needed to resume `left`."""
        hold.clear(but=left.names() if left.resumable else None)
        if self.spool_dir and FAR_SPOOL not in left.names():
            self.remove(FAR_SPOOL)

    def _wind_up(self) -> Leftovers:
        """Brings the journal of a failed run up to date, and returns the state that it records."""
        self._journal.mend()
        left = Leftovers.read(self.folder, self.own)
        publishing = self._publishing
        if (
            left.commit
            and publishing
            and not (_is_out(left, publishing) or publishing.can_finish())
        ):
            self.state = State.TORN  # remains set if undoing raises
            left, undone = self._undo(publishing, left)
            self.state = State.WRITING if undone else State.TORN
        self._journal.close()
        return left

    def _undo(self, publishing: Publishing, left: Leftovers) -> tuple[Leftovers, bool]:
        """Undoes a commit. Returns what is left, and whether the final names were restored."""
        assert left.commit is not None
        undone, of_parts = publishing.undo(restage=True), left.commit.is_of_parts
        # The lost files must be written again, and must replace any files under the final names.
        if not left.intent or left.intent.base is None:
            if of_parts and (left.commit.old or not undone):
                self.parts.mark_replacing()
            left = replace(left, replaces=left.replaces or not (undone or of_parts))
        self._journal.restart(left := replace(left, commit=None))
        return left, undone

    def _leave_untouched(self, hold: Hold) -> None:
        """Leaves a staging folder that is gone or belongs to another writer.

        If no other writer will finish an interrupted commit, this restores the final names.
        """
        self.progress, self.kept = None, False
        if self._publishing and self.state is State.COMMITTED:
            self.state = State.OVERTAKEN
            if not hold.has_a_rival() and not self._publishing.has_its_manifest():
                self.state = State.TORN  # remains set if undoing raises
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
        if self.existing.adding:  # an append has no other way to restart after a cluster job
            names = list(filter(Part.named, names))
        if (not self.replacing or self.existing.lone) and any(map(parts.is_begun, names)):
            merge = "finish them and run `recstream merge`, or " * any(map(Part.named, names))
            raise self.existing.refusal(
                f"is unfinished, with parts in {printable(self.own.staging)}; {merge}" + START_AGAIN
            )

    def _remove_merged_parts(self) -> None:
        """Runs before the journal is removed, since its commit keeps new parts from starting."""
        self.parts.remove()

    def _is_idle(self) -> bool:
        """Whether the staging folder holds no unfinished work."""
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
        """Finishes an interrupted commit, or else undoes it. Returns what is left afterwards."""
        folder, own = self.folder, self.own
        left = Leftovers.read(folder, own)
        if self._was_there:  # a killed writer's last steps may be visible but not yet durable
            if folder.is_folder(own.indexes):
                folder.sync(own.indexes)
            folder.sync()
            folder.sync(own.staging)
        if left.commit is None:
            Replaced(folder, own).restore(lambda: self.existing.files(replacing=True))
            return left
        hold.claim()  # first, because the commit's writer may still be alive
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
    """Whether an append's manifest has its final name, after which the commit is never undone.

    The test is reliable because an append's manifest differs from every older manifest.
    """
    return left.intent is not None and publishing.has_its_manifest()
