"""The parts of a dataset, which wait in its staging folder until they are merged.

parts/replaces                      exists if any part was told to overwrite
parts/job-RANDOM                    exists while a cluster's driver waits for its tasks
parts/00003-of-00008/ATTEMPT/       the staging folder of one attempt at that part
parts/00003-of-00008/receipt        names the attempt that finished last, and its files
"""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass, field, replace

from recstream._commit.manifest import Intent, Manifest
from recstream._commit.proof import Prover, Written
from recstream._io.folder import Folder
from recstream._io.names import JOURNAL, LOCK, PARTS, OwnNames
from recstream._wording import printable

RECEIPT = "receipt"
_REPLACES = "replaces"
_JOB = "job-"
_PART = re.compile(r"([0-9]{5,})(?:-of-([0-9]{5,7}))?")
_ATTEMPT = re.compile(r"[0-9]{4,}-[0-9a-f]{12}")


@dataclass(frozen=True, kw_only=True)
class Receipt(Manifest):
    """The manifest of a finished part."""

    staged: dict[str, str]  # maps each final name to its name in the dataset's staging folder
    versions: dict[str, str] = field(default_factory=dict)  # for a `Prover`, which updates them
    replaces: int | None = None  # the checksum of the manifest that the part is to replace
    intent: Intent | None = None  # set if the part belongs to an append

    @property
    def is_sound(self) -> bool:
        return super().is_sound and all(file.name in self.staged for file in self.files)


@dataclass(frozen=True)
class Part:
    index: int
    # None for a cluster task, whose driver holds the dataset's lock and collects the receipts.
    count: int | None

    @classmethod
    def named(cls, name: str) -> Part | None:
        """Parses a part's folder name. Returns None for a cluster task's folder."""
        match = _PART.fullmatch(name)
        return cls(int(match[1]), int(match[2])) if match and match[2] else None

    @property
    def name(self) -> str:
        return f"{self.index:05}" + ("" if self.count is None else f"-of-{self.count:05}")


class Parts:
    """Parts and attempts are identified by the names of their folders."""

    def __init__(self, folder: Folder, own: OwnNames) -> None:
        self._folder = folder
        self._own = own
        self._root = own.staged(PARTS)

    @property
    def path(self) -> str:
        return self._folder.path(self._root)

    def listed(self) -> Parts:
        """Returns a view for querying many parts. It may answer from a snapshot taken now."""
        return Parts(self._folder.snapshot(self._root), self._own)

    def names(self) -> list[str]:
        return list(filter(_PART.fullmatch, self._folder.names(self._root)))

    def attempts(self, part: str) -> list[str]:
        """Lists a part's attempts, oldest first."""
        return list(filter(_ATTEMPT.fullmatch, self._folder.names(f"{self._root}/{part}")))

    def new_attempt(self, part: str) -> str:
        number = 1 + max((int(name.partition("-")[0]) for name in self.attempts(part)), default=0)
        return f"{number:04}-{os.urandom(6).hex()}"

    def is_begun(self, part: str) -> bool:
        """Whether the part has any file. Kills and some object stores leave empty folders."""
        attempts = (self.own_of(part, name) for name in self.attempts(part))
        return self._folder.size(self.receipt_name(part)) is not None or any(
            self._folder.size(own.staged(name)) is not None
            for own in attempts
            for name in self._folder.names(own.staging)
        )

    def any_is_begun(self) -> bool:
        """Checks the first part, which usually has a file, before it lists all the parts."""
        names = self.names()
        if any(map(self.is_begun, names[:1])):
            return True
        return len(names) > 1 and any(map(self.listed().is_begun, names))

    def own_of(self, part: str, attempt: str) -> OwnNames:
        return replace(self._own, attempt=f"{PARTS}/{part}/{attempt}")

    def is_live(self, part: str) -> bool:
        locks = (self.own_of(part, attempt).staged(LOCK) for attempt in self.attempts(part))
        return any(map(self._folder.is_locked, locks))

    @property
    def replacing(self) -> bool:
        return self._folder.size(f"{self._root}/{_REPLACES}") is not None

    def mark_replacing(self) -> None:
        if not self.replacing:
            self._folder.make(self._root)
            with (
                contextlib.suppress(FileExistsError),  # another part was quicker
                contextlib.closing(self._folder.create(f"{self._root}/{_REPLACES}")) as file,
            ):
                file.sync()
        self._folder.sync(self._root)

    def mark_a_job(self) -> str:
        """Creates a job's marker file, and returns its name relative to the output folder."""
        self._folder.make(self._root)
        self._folder.touch(name := f"{self._root}/{_JOB}{os.urandom(8).hex()}")
        return name

    def receipt_name(self, part: str) -> str:
        return f"{self._root}/{part}/{RECEIPT}"

    def receipt(self, name: str) -> Receipt | None:
        return Receipt.read(self._folder, self._own, name)

    def flaw(self, receipt: Receipt) -> str | None:
        """Describes a problem with the part's files, or returns None.

        Updates `receipt.versions`.
        """
        listed, prover = self._folder.snapshot(), Prover(receipt.versions)
        for file in receipt.files:
            name = self._own.staged(receipt.staged[file.name])
            if flaw := prover.flaw(listed, name, Written.of(file)):
                return f"{printable(self._folder.path(name))} {flaw}"
        return None

    def withdraw(self, part: str) -> None:
        if self._folder.size(self.receipt_name(part)) is not None:
            self._folder.remove(self.receipt_name(part))
            with contextlib.suppress(FileNotFoundError):
                self._folder.sync(f"{self._root}/{part}")

    def sync(self, part: str) -> None:
        """Syncs every parent folder too, since the writer that created one may not have yet."""
        for name in (f"{self._root}/{part}", self._root, self._own.staging, ""):
            self._folder.sync(name)

    def remove(self) -> None:
        """Removes all parts, except attempts that are still running."""
        if self._folder.is_folder(self._root):
            self._folder.remove(f"{self._root}/{_REPLACES}")
            self._folder.sync(self._root)
            self._folder.abandon_uploads(self._root)
            listed = self.listed()
            for name in listed._folder.names(self._root):
                if name.startswith(_JOB):
                    self._folder.remove(f"{self._root}/{name}")
            self._folder.each(listed._remove_part, listed.names())
            self._folder.remove_if_empty(self._root)

    def remove_attempts(self, part: str) -> None:
        self._folder.abandon_uploads(f"{self._root}/{part}")
        self._remove_attempts(part)

    def remove_attempt(self, own: OwnNames) -> None:
        """Removes an attempt, unless it is still running."""
        folder, names = self._folder, self._folder.names(own.staging)
        with contextlib.ExitStack() as held:
            if LOCK in names:
                if (lock := folder.lock(own.staged(LOCK))) is None:
                    return
                held.callback(lock.close)
            rest = [name for name in names if name not in (JOURNAL, LOCK)]
            for group in ({JOURNAL} & {*names}, rest, {LOCK} & {*names}):
                folder.each(folder.remove, map(own.staged, group))
        folder.remove_if_empty(own.staging)

    def tidy(self, part: str) -> None:
        """Removes the folders above an attempt, if they are empty."""
        for name in (f"{self._root}/{part}", self._root, self._own.staging):
            self._folder.remove_if_empty(name)

    def _remove_part(self, part: str) -> None:
        if self._folder.size(self.receipt_name(part)) is not None:
            self._folder.remove(self.receipt_name(part))
        self._remove_attempts(part)
        self._folder.remove_if_empty(f"{self._root}/{part}")

    def _remove_attempts(self, part: str) -> None:
        for attempt in self.attempts(part):
            self.remove_attempt(self.own_of(part, attempt))
