"""Replaces the staging folder in a dry run. Nothing is written to the output folder."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from typing import Any

from recstream._commit import refusals
from recstream._commit.checkpoint import Checkpoint, ResumePoint
from recstream._commit.existing import Existing
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import Manifest, Settings
from recstream._commit.staging import Rejects, Staging
from recstream._io.checksum import Checksum
from recstream._io.folder import File, Folder
from recstream._io.local import LocalFolder
from recstream._io.names import REJECTS
from recstream._io.sink import SMALL_BUFFER, Sink


class _Nowhere(File):
    def _nothing(self, *arguments: Any, **options: Any) -> None:
        pass

    write = write_at = append = sync = close = _nothing


class DryStaging(Staging):
    """Stores only the rejects, in a temporary folder that lives as long as this object.

    It raises the same errors for existing output as a real run, but resumes nothing.
    """

    def __init__(self, existing: Existing, is_part: bool) -> None:
        super().__init__(existing)
        self._is_part = is_part
        self._temporary: Folder | None = None

    def create(
        self, name: str, buffer_size: int = SMALL_BUFFER, with_prefixes: bool = False
    ) -> Sink:
        if name != REJECTS:
            return Sink(_Nowhere(), name, buffer_size, Checksum())
        self._temporary = LocalFolder(tempfile.mkdtemp(prefix="recstream-"))
        weakref.finalize(self, _remove, self._temporary.path(), os.getpid())
        self._files[name] = self._temporary.create(name)
        return Sink(self._files[name], name, buffer_size, Checksum())

    def add_shard(self, settings: Settings, shard: Checkpoint) -> None:
        pass

    def _commit(self, manifest: Manifest, new: dict[str, str]) -> None:
        pass

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        return []

    def rejects(self) -> Rejects:
        assert self._temporary is not None
        return Rejects(self._temporary, REJECTS)

    def _finished_before(self) -> ResumePoint | None:
        return super()._finished_before() if self.existing.adding else None

    def _finished_after(self, left: Leftovers) -> ResumePoint | None:
        return None if self._is_part else super()._finished_after(left)

    def _acquire(self, resuming: bool) -> Leftovers:
        left = Leftovers.read(self.folder, self.own)
        if not self._is_part and not left.commit:
            self._refuse_to_discard_parts()
        if resuming:
            left = left if left.commit else refusals.resumable_by(self.existing, left, True)
            self.replacing = self._is_part or left.resumable
        else:
            self.refuse_to_discard(left)
        return Leftovers() if self._is_part else left

    def _start(self, resumed: Leftovers | None, settings: Settings) -> None:
        self.existing.in_the_way(self.replacing)

    def _stand_down(self) -> None:
        self.replacing = True


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
