"""One attempt at a part. It has its own staging folder, and ends with a receipt, not a commit."""

from __future__ import annotations

import contextlib
import errno
import time
from collections.abc import Iterable
from dataclasses import replace

from recstream._commit import refusals
from recstream._commit.adding import way_to_finish
from recstream._commit.checkpoint import Checkpoint, ResumePoint
from recstream._commit.existing import Existing
from recstream._commit.hold import Hold
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import ATTACHMENT, Intent, Manifest, MergedPart, Settings
from recstream._commit.parts import RECEIPT, Part, Receipt
from recstream._commit.proof import KEEP_AWAY
from recstream._commit.staging import Rejects, Staging, State
from recstream._core.crc import crc32c
from recstream._io.folder import Folder
from recstream._io.names import JOURNAL, LOCK
from recstream._message import APPEND, OVERWRITE, REPLACE_IT
from recstream._wording import printable
from recstream.errors import CorruptDataError, DisturbedError

_MERGE_SECONDS = 10.0


class Attempt(Staging):
    """An attempt touches no final name, and takes only its own lock."""

    def __init__(self, existing: Existing, part: Part, spool_dir: Folder | None = None) -> None:
        super().__init__(existing, spool_dir)
        self._part = part
        self._done: Receipt | None = None  # its own receipt, or that of the attempt it resumed
        self._merged_start: int | None = None  # its first input's position, if already merged
        self._replaces: int | None = None  # the checksum of the manifest that it will replace

    def attach(self, name: object, data: object) -> None:
        if self._done is None:
            return super().attach(name, data)
        name, content = self.attachments.checked(name, data)
        had = [(file.name, file.crc32c) for file in self._done.with_role(ATTACHMENT)]
        if (name, crc32c(content)) not in had:
            raise self.existing.refusal(
                f"already has this part, without this {printable(name)}; pass " + OVERWRITE
            )
        return None

    def rejects(self) -> Rejects | None:
        if self._merged_start is not None:
            rejects = super().rejects()
            return rejects and rejects._replace(start=self._merged_start)
        assert self._done is not None
        own = self.existing.own
        return Rejects(self.folder, own.staged(self._done.staged[own.rejects]))

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        return []

    @property
    def receipt_name(self) -> str:
        """A task's receipt stays in its attempt's folder, so that a retry cannot replace it."""
        if self._part.count is None:
            return self.own.staged(RECEIPT)
        return self.parts.receipt_name(self._part.name)

    def withdraw(self) -> None:
        """Removes a task's attempt, even a finished one. Call it after `release`."""
        self.parts.remove_attempt(self.own)
        self.parts.tidy(self._part.name)

    @property
    def _intent(self) -> Intent | None:
        """The intent in the form that a receipt stores."""
        adding = self.existing.adding
        return adding.intent if adding and adding.intent != Intent() else None

    def _finished_before(self) -> ResumePoint | None:
        """If there is no receipt, this calls `_make_way`, so `_acquire` need not on a resume."""
        adding = self.existing.adding
        if adding and adding.done:
            self.manifest, parts = adding.base, adding.done.parts or []
            if len(parts) != self._part.count:
                return ResumePoint(end=Checkpoint(last=True))
            self._note_merged(parts, adding.done.start)
            return ResumePoint.after(parts[self._part.index])
        if receipt := self._sound_receipt():
            return receipt
        self._make_way()
        if adding and self.replacing:
            problem = (
                f"has parts that are waiting to replace it; merge them, or remove {self.parts.path}"
            )
            raise self.existing.refusal(printable(problem))
        merged = None if self.replacing or adding else self._merged()
        return ResumePoint.of(merged) if merged else None

    def _finished_after(self, left: Leftovers) -> ResumePoint | None:
        """Looks for a receipt again. If one has appeared, a merge may need the files of `left`."""
        return self._sound_receipt() if left.has_progress else None

    def _sound_receipt(self) -> ResumePoint | None:
        with contextlib.suppress(CorruptDataError):  # the part is then written again
            receipt = self.parts.receipt(self.receipt_name)
            if receipt and (not self.parts.flaw(receipt) or self._dataset_left().commit):
                self._done = receipt
        if self._done and self._done.intent != self._intent:
            raise self.existing.refusal(
                "has this part from another run that is not yet merged; finish that run with "
                + way_to_finish(self._done.intent)
                + f" and run `recstream merge`, or remove {printable(self.parts.path)}",
                as_it_is=True,
            )
        return ResumePoint.of(self._done) if self._done else None

    def _acquire(self, resuming: bool) -> Leftovers:
        """Raises for, or clears, whatever is in the way. A resume adopts an earlier attempt."""
        if self._part.count is None:
            return Leftovers()
        name, overwriting = self._part.name, self.replacing and not resuming
        if not resuming:
            self._make_way()
        if not (overwriting or (resuming and self.replacing)):
            self.existing.in_the_way(replacing=False)
        if overwriting:
            self.parts.mark_replacing()
        if overwriting or resuming:  # so that no merge uses the output that this run replaces
            self.parts.withdraw(name)
        if overwriting:
            self._await_any_merge()  # a merge that started meanwhile has accepted the receipt
            self.parts.mark_replacing()  # such a merge has removed the marker
            self.parts.remove_attempts(name)
        if self.replacing:
            self._replaces = self.existing.checksum()
        return self._take_up_an_attempt() if resuming else Leftovers()

    def _start(self, resumed: Leftovers | None, settings: Settings) -> None:
        if taken_up := self._hold is not None:
            self.folder.sync(self.own.staging)
        while self._hold is None:  # retries only if another process is removing the folder
            self.own = self.parts.own_of(self._part.name, self.parts.new_attempt(self._part.name))
            self._hold = Hold.take(self.folder, self.own)
        self.go_on_from(resumed or Leftovers(), taken_up)

    def _stand_down(self) -> None:
        self.state = State.FOUND
        self.forget()
        self._hold = None

    def _commit(self, manifest: Manifest, new: dict[str, str]) -> None:
        if self._is_merged(manifest):  # a duplicate attempt may have been merged by now
            return
        staged = {name: f"{self.own.attempt}/{source}" for name, source in new.items()}
        versions = self._prover.versions
        receipt = Receipt(
            **vars(manifest),
            staged=staged,
            versions=versions,
            replaces=self._replaces,
            intent=self._intent,
        )
        if flaw := self.parts.flaw(receipt):
            raise DisturbedError(f"{flaw}; {KEEP_AWAY}")
        self.put(RECEIPT, receipt.encode())
        self.folder.sync(self.own.staging)
        self._done = receipt  # from here on the files must be kept, whatever fails
        if self._part.count is not None:
            self.folder.rename(self.own.staged(RECEIPT), self.receipt_name)
        self.parts.sync(self._part.name)

    def _make_way(self) -> None:
        left = self._await_any_merge()
        self.replacing |= self.parts.replacing
        self.refuse_to_discard(left)

    def _await_any_merge(self) -> Leftovers:
        """Waits for a running merge.

        A merge that finds a part missing ends quickly, and should not make that part's job fail.
        """
        deadline = time.monotonic() + _MERGE_SECONDS
        while self.folder.is_locked(self.own.staged(LOCK)):
            if time.monotonic() > deadline:
                raise self._busy()
            time.sleep(0.05)
        if (left := self._dataset_left()).commit:
            raise self.existing.refusal(
                "is being published, or its publishing was interrupted; "
                "run `recstream merge` on it first",
                errno.EBUSY,
            )
        return left

    def _dataset_left(self) -> Leftovers:
        return Leftovers.read(self.folder, self.existing.own)

    def _merged(self) -> Manifest | None:
        """Returns this part's share of the published dataset, or None if there is no dataset."""
        if (whole := self.existing.resumable()) is None:
            return None
        if len(parts := whole.parts or []) != self._part.count:
            how = f"in {len(parts):,} parts" if parts else "by one writer"
            raise self.existing.refusal(
                f"was written {how}; " + REPLACE_IT + ", or " + APPEND + " to append to it"
            )
        part = parts[self._part.index]
        first = sum(earlier.shard_count for earlier in parts[: self._part.index])
        files = [file for file in whole.files if first <= file.shard < first + part.shard_count]
        self.manifest = whole
        self._note_merged(parts)
        settings = replace(whole.settings, options=whole.settings.options | part.options)
        return Manifest(settings, part.counts, part.encoded_crc32c, files)

    def _is_merged(self, manifest: Manifest) -> bool:
        if self._part.count is None or self.parts.replacing:
            return False
        self.manifest = self.existing.manifest()
        parts, start = self.manifest.merged(self._intent) if self.manifest else ([], 0)
        if len(parts) != self._part.count or not parts[self._part.index].is_of(manifest):
            return False
        self._note_merged(parts, start)
        return True

    def _note_merged(self, parts: list[MergedPart], start: int = 0) -> None:
        self._merged_start = start + sum(part.counts.inputs for part in parts[: self._part.index])

    def _take_up_an_attempt(self) -> Leftovers:
        """Adopts the latest stopped attempt that made some progress."""
        for attempt in reversed(self.parts.attempts(self._part.name)):
            own = self.parts.own_of(self._part.name, attempt)
            if self.folder.size(own.staged(JOURNAL)) is None:
                continue
            if (hold := Hold.take(self.folder, own)) is None:
                continue
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(hold.close)
                left = Leftovers.read(self.folder, own)
                if (left.intent or Intent()).base != (self._intent or Intent()).base:
                    continue  # a duplicate attempt from an append that is already merged
                left = refusals.resumable_by(self.existing, left, self.spool_dir is not None)
                if (left := left.intact(self.folder, own, self.spool_dir)).has_progress:
                    self.own, self._hold = own, hold
                    cleanup.pop_all()
                    return left
        return Leftovers()

    def _leave(self, hold: Hold) -> None:
        if not hold.has_claimed and self.folder.size(self.own.staged(JOURNAL)) is not None:
            return  # this writer only inspected an earlier attempt
        if self._done is None:
            super()._leave(hold)
        else:
            self.folder.remove(self.own.staged(JOURNAL))
            hold.remove()

    def _remove(self, hold: Hold) -> None:
        super()._remove(hold)
        self.parts.tidy(self._part.name)

    def _is_undisputed(self) -> bool:
        """In an object store, a merge removes a duplicate attempt even while it is running.

        A task's attempt is removed only after its job has ended, so a task has no reason to
        continue.
        """
        if self._part.count is None:
            return False
        return self.folder.size(self.own.staged(JOURNAL)) is None or super()._is_undisputed()

    def _remove_merged_parts(self) -> None:
        pass
