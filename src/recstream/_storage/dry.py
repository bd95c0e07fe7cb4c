"""Takes the place of the staging in a dry run. Nothing reaches the output's folder."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from typing import Any

from recstream._storage.checksum import Checksum
from recstream._storage.leftovers import REJECTS, Leftovers
from recstream._storage.local import File, Folder
from recstream._storage.sink import SMALL_BUFFER, Sink
from recstream._storage.staging import Resume, Staging


class _Nowhere(File):
    def __init__(self) -> None:
        self.takes_direct = False

    def _nothing(self, *arguments: Any, **options: Any) -> None:
        pass

    write = write_at = append = wait = sync = close = _nothing


class DryStaging(Staging):
    """Only the rejects are stored, in a temporary folder that lasts as long as this.

    It refuses the output that a real run would, but resumes nothing.
    """

    _temporary: Folder | None = None

    def create(self, name: str, buffer_size: int = SMALL_BUFFER, marked: bool = False) -> Sink:
        if name != REJECTS:
            return Sink(_Nowhere(), name, buffer_size, Checksum())
        self._temporary = Folder(tempfile.mkdtemp(prefix="recstream-"))
        weakref.finalize(self, _remove, self._temporary.path(), os.getpid())
        self._files.append(self._temporary.create(name))
        return Sink(self._files[-1], name, buffer_size, Checksum())

    def add_shard(self, settings: dict[str, Any], shard: dict[str, Any]) -> None:
        pass

    def publish(
        self, settings: dict[str, Any], files: dict[str, str], contents: dict[str, Any] | None
    ) -> None:
        self.published = True

    def old_files(self) -> list[str]:
        return []

    def rejects_path(self) -> str:
        assert self._temporary is not None
        return self._temporary.path(REJECTS)

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        left = Leftovers.read(self.folder, self.own)
        if resume is None:
            self._refuse_to_discard(left)
            self._existing.files(self._replacing)
        elif found := left if left.resumable else self._existing.complete():
            resume(found)
            self._replacing = True
        else:
            self._existing.files(replacing=False)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)
