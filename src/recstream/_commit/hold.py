"""A writer's hold on a staging folder: its lock, its claim, and the right to clear it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from recstream._commit.proof import disturbed
from recstream._io.folder import Folder, Handle
from recstream._io.names import JOURNAL, LOCK, PARTS, OwnNames
from recstream._wording import printable
from recstream.errors import DisturbedError

_CLAIM = "owner-"


class Hold:
    """The lock keeps a second writer out. Where locks do not work, the claim stops the first.

    A *claim* is a file with a random name. It disappears if its folder is removed, or if another
    writer makes a later claim. A writer creates its own claim before it removes the others, so two
    writers that claim at the same time cannot both succeed.
    """

    def __init__(self, folder: Folder, own: OwnNames, lock: Handle) -> None:
        self._folder = folder
        self._own = own
        self._lock = lock
        self._claim: str | None = None
        self._took_over = False

    @classmethod
    def take(cls, folder: Folder, own: OwnNames) -> Hold | None:
        """Takes the lock. Returns None if another writer holds it."""
        lock = folder.lock(own.staged(LOCK))
        return None if lock is None else cls(folder, own, lock)

    def close(self) -> None:
        """Releases the lock. It is safe to call this more than once."""
        self._lock.close()

    def claim(self) -> None:
        if self._claim is None:
            self._folder.touch(self._own.staged(claim := _CLAIM + os.urandom(8).hex()))
            self._claim = claim
            for other in self._claims() - {claim}:
                self._folder.remove(self._own.staged(other))
                self._took_over = True

    def doubt(self) -> str | None:
        if not self._took_over or self._folder.keeps_writers_apart:
            return None
        return (
            "this run took over from another writer, and the store has no conditional writes to "
            "lock that writer out; if it was still running, run `recstream verify` afterwards"
        )

    def unclaim(self) -> None:
        claim, self._claim = self._claim, None
        if claim is not None:
            self._folder.remove(self._own.staged(claim))

    def renew(self) -> None:
        """Recreates this writer's lost claim, unless a rival has a claim or the folder is gone."""
        assert self._claim is not None
        if not self._claims():
            with contextlib.suppress(FileNotFoundError, FileExistsError):
                self._folder.touch(self._own.staged(self._claim))
            if self.has_a_rival():
                self._folder.remove(self._own.staged(self._claim))

    def has_a_rival(self) -> bool:
        """Whether another writer's claim exists. That writer may have been killed."""
        return bool(self._claims() - {self._claim})

    def is_lost(self) -> bool:
        """Whether this writer made a claim that has since disappeared."""
        return self._claim is not None and self._folder.size(self._own.staged(self._claim)) is None

    @property
    def has_claimed(self) -> bool:
        return self._claim is not None

    def require(self) -> None:
        if self.is_lost():
            raise self._loss()

    def diagnosed(self, error: BaseException) -> BaseException:
        """Returns a `DisturbedError` if interference caused `error`, and otherwise `error`."""
        if not isinstance(error, OSError):
            return error
        found: BaseException = error
        path, place = str(error.filename), self._folder.path(self._own.staging)
        is_ours = path.startswith(place) or path == self._folder.path()
        if isinstance(error, FileNotFoundError) and is_ours:
            found = disturbed(path, "is missing")
        with contextlib.suppress(OSError):
            if self.is_lost():
                found = self._loss()
        if found is not error and not isinstance(error, DisturbedError):
            found.__cause__ = error
        return found

    def clear(self, but: Iterable[str] | None = None) -> None:
        """Removes staged files, except the lock, the claim and any parts.

        If `but` is given, the journal and the files in `but` are also kept.
        """
        folder, own = self._folder, self._own
        names = folder.names(own.staging)
        self.require()  # after the listing, so that everything listed is ours to remove
        if but is None and JOURNAL in names:
            # Remove the journal first and durably, because it must not outlast the files it names.
            folder.remove(own.staged(JOURNAL))
            folder.sync(own.staging)
        kept = {LOCK, JOURNAL, PARTS, self._claim, *(but or ())}
        folder.each(folder.remove, [own.staged(name) for name in names if name not in kept])

    def remove(self) -> None:
        """Removes the claim and the lock, and then the folder if it is empty."""
        self.unclaim()
        self._folder.remove(self._own.staged(LOCK))
        self.close()  # NFS keeps a removed file in its folder while it is open
        self._folder.remove_if_empty(self._own.staging)

    def _claims(self) -> set[str]:
        return {name for name in self._folder.names(self._own.staging) if name.startswith(_CLAIM)}

    def _loss(self) -> DisturbedError:
        return DisturbedError(
            f"this writer's claim on {printable(self._folder.path(self._own.staging))} is gone, "
            "probably because that folder was removed or another writer took it over"
        )
