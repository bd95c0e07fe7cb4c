"""One attempt at a part: a staging of its own, which ends in a receipt instead of a commit."""

from __future__ import annotations

import contextlib
import errno
import time
from collections.abc import Iterable
from typing import Any

from recstream._commit import manifest
from recstream._commit.attachments import ROLE
from recstream._commit.hold import Hold
from recstream._commit.leftovers import Leftovers
from recstream._commit.parts import RECEIPT, Part, Receipt
from recstream._commit.proof import KEEP_AWAY
from recstream._commit.staging import Rejects, Resume, Staging
from recstream._core.crc import crc32c
from recstream._io.names import JOURNAL, LOCK
from recstream._message import OVERWRITE, REPLACE_IT
from recstream._wording import printable
from recstream.errors import CorruptDataError, DisturbedError

_MERGE_SECONDS = 10.0


class Attempt(Staging):
    """It touches no final name, and takes no lock but its own."""

    _part: Part
    _done: Receipt | None = None  # its own receipt, or the one that it has resumed
    _merged_rejects: Rejects | None = None  # if the part is found in a published dataset
    _replaces: int | None = None  # the checksum of the manifest that it set out to replace

    def attach(self, name: object, data: object) -> None:
        if self._done is None:
            return super().attach(name, data)
        name, content = self._attachments.checked(name, data)
        had = [(f["name"], f["crc32c"]) for f in self._done["files"] if f["role"] == ROLE]
        if (name, crc32c(content)) not in had:
            raise self._existing.refusal(
                f"has this part without that {printable(name)}; pass " + OVERWRITE
            )
        return None

    def rejects(self) -> Rejects:
        if self._merged_rejects is not None:
            return self._merged_rejects
        assert self._done is not None
        own = self._existing.own
        return Rejects(self.folder, own.staged(self._done["staged"][own.rejects]))

    def publish(
        self, settings: dict[str, Any], staged: dict[str, str], contents: dict[str, Any]
    ) -> None:
        if not self._is_merged(contents):  # as a twin of this attempt may be, by now
            staged = {name: f"{self.own.attempt}/{source}" for name, source in staged.items()}
            more = {"staged": staged, "versions": self._prover.versions, "replaces": self._replaces}
            self._hand_in(contents | more)
        self.published = True

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        return []

    @property
    def receipt_name(self) -> str:
        """A task's stays in its attempt, so that a repeat of the task cannot replace it."""
        if self._part.count is None:
            return self.own.staged(RECEIPT)
        return self.parts.receipt_name(self._part.name)

    def _hand_in(self, receipt: Receipt) -> None:
        if flaw := self.parts.flaw(receipt):
            raise DisturbedError(f"{flaw}; {KEEP_AWAY}")
        sink = self.create(RECEIPT)
        sink.write(manifest.encode(receipt))
        sink.finish()
        self.folder.sync(self.own.staging)
        self._done = receipt  # from here on its files must stay, whatever fails
        if self._part.count is not None:
            self.folder.rename(self.own.staged(RECEIPT), self.receipt_name)
        self.parts.sync(self._part.name)

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        if self._part.count is not None:
            if self._is_done(resume):
                return
            if resume and self._take_up_an_attempt(resume):
                return
        self._start_an_attempt()

    def _is_done(self, resume: Resume | None) -> bool:
        """If it is not, this refuses what is in the way, or clears it."""
        name, overwriting = self._part.name, self.replacing
        if resume and self._resume_receipt(resume):
            return True
        left = self._await_any_merge()
        self.replacing = overwriting or self.parts.replacing
        self._refuse_to_discard(left)
        if resume and not self.replacing and self._resume_merged(resume):
            return True
        if not (overwriting or (resume and self.replacing)):
            self._existing.files(replacing=False)
        if overwriting:
            self.parts.mark_replacing()
        if overwriting or resume:  # so that no merge takes what this run is to replace
            self.parts.withdraw(name)
        if overwriting:
            self._await_any_merge()  # one that began in between has accepted the receipt
            self.parts.mark_replacing()  # which such a merge has removed
            self.parts.remove_attempts(name)
        if self.replacing:
            self._replaces = self._existing.checksum()
        return False

    def _await_any_merge(self) -> Leftovers:
        """One that finds a part missing is soon over, and should not cost a part its job."""
        deadline = time.monotonic() + _MERGE_SECONDS
        while self.folder.is_locked(self.own.staged(LOCK)):
            if time.monotonic() > deadline:
                raise self._busy()
            time.sleep(0.05)
        if (left := Leftovers.read(self.folder, self.own)).commit:
            raise self._existing.refusal(
                "is being published, or that was cut short; run `recstream merge` on it first",
                errno.EBUSY,
            )
        return left

    def _is_being_published(self) -> bool:
        return Leftovers.read(self.folder, self._existing.own).commit is not None

    def _resume_receipt(self, resume: Resume) -> bool:
        with contextlib.suppress(CorruptDataError):  # then the part is written again
            receipt = self.parts.receipt(self.parts.receipt_name(self._part.name))
            if receipt and (not self.parts.flaw(receipt) or self._is_being_published()):
                resume(receipt)
                self._done, self.complete = receipt, True
        return self.complete

    def _resume_merged(self, resume: Resume) -> bool:
        contents = self._existing.complete()
        if contents is None:
            return False
        parts = contents.get("parts", [])
        if len(parts) != self._part.count:
            how = f"in {len(parts):,} parts" if parts else "by one writer"
            raise self._existing.refusal(f"was written {how}; " + REPLACE_IT)
        entry = parts[self._part.index]
        first = sum(part["shard_count"] for part in parts[: self._part.index])
        shards = range(first, first + entry["shard_count"])
        files = [file for file in contents["files"] if file.get("shard", -1) in shards]
        options = contents["options"] | entry["options"]
        resume({**contents, **entry, "options": options, "files": files})
        self._note_merged(parts)
        self.complete = True
        return True

    def _is_merged(self, contents: dict[str, Any]) -> bool:
        if self._part.count is None or self.parts.replacing:
            return False
        parts = (self._existing.manifest() or {}).get("parts", [])
        if len(parts) != self._part.count or not is_same_part(parts[self._part.index], contents):
            return False
        self._note_merged(parts)
        return True

    def _note_merged(self, parts: list[dict[str, Any]]) -> None:
        start = sum(part["counts"]["inputs"] for part in parts[: self._part.index])
        self._merged_rejects = Rejects(self.folder, self.own.rejects, start)

    def _take_up_an_attempt(self, resume: Resume) -> bool:
        """The latest that has stopped with a finished shard."""
        for attempt in reversed(self.parts.attempts(self._part.name)):
            own = self.parts.own_of(self._part.name, attempt)
            if self.folder.size(own.staged(JOURNAL)) is None:
                continue
            if (hold := Hold.take(self.folder, own)) is None:
                continue
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(hold.close)
                left = Leftovers.read(self.folder, own).intact(self.folder, own)
                if not left.shards:
                    continue
                # With a receipt that has come since, its files may be what a merge will take.
                if self._resume_receipt(resume):
                    return True
                resume(left)
                cleanup.pop_all()
            self.own, self._hold = own, hold
            self.folder.sync(own.staging)
            self._go_on_from(hold, left)
            return True
        return False

    def _start_an_attempt(self) -> None:
        while self._hold is None:  # it fails only if another is just removing what it found
            self.own = self.parts.own_of(self._part.name, self.parts.new_attempt(self._part.name))
            self._hold = Hold.take(self.folder, self.own)
        self._go_on_from(self._hold, Leftovers(), was_there=False)

    def _leave(self, hold: Hold) -> None:
        if self._done is None:
            super()._leave(hold)
        else:
            self.folder.remove(self.own.staged(JOURNAL))
            hold.remove()

    def _remove(self, hold: Hold) -> None:
        super()._remove(hold)
        self.parts.tidy(self._part.name)

    def _is_undisputed(self) -> bool:
        """In a store, a merge removes the attempt of a twin that is still running."""
        return self.folder.size(self.own.staged(JOURNAL)) is None or super()._is_undisputed()

    def _remove_merged_parts(self) -> None:
        pass


def is_same_part(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Of receipts, or of the entries that a manifest has for them."""
    return all(one[key] == other[key] for key in ("counts", "encoded_crc32c"))
