"""Takes the place of the staging in a dry run. Nothing reaches the output's folder."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from typing import Any

from recstream._commit.leftovers import Leftovers
from recstream._commit.staging import Rejects, Resume, Staging
from recstream._io.checksum import Checksum
from recstream._io.folder import File, Folder
from recstream._io.local import LocalFolder
from recstream._io.names import REJECTS
from recstream._io.sink import SMALL_BUFFER, Sink, Staged


class _Nowhere(File):
    def _nothing(self, *arguments: Any, **options: Any) -> None:
        pass

    write = write_at = append = sync = close = _nothing


class DryStaging(Staging):
    """Only the rejects are stored, in a temporary folder that lasts as long as this.

    It refuses the output that a real run would, but resumes nothing.
    """

    _temporary: Folder | None = None

    def create(self, name: str, buffer_size: int = SMALL_BUFFER, marked: bool = False) -> Sink:
        if name != REJECTS:
            return Sink(_Nowhere(), name, buffer_size, Checksum())
        self._temporary = LocalFolder(tempfile.mkdtemp(prefix="recstream-"))
        weakref.finalize(self, _remove, self._temporary.path(), os.getpid())
        self._files[name] = self._temporary.create(name)
        return Sink(self._files[name], name, buffer_size, Checksum())

    def freeze(self, log: Staged) -> Staged:
        return log

    def add_shard(self, settings: dict[str, Any], shard: dict[str, Any]) -> None:
        pass

    def publish(
        self, settings: dict[str, Any], staged: dict[str, str], contents: dict[str, Any]
    ) -> None:
        self.published = True

    def old_files(self, new: Iterable[str] = ()) -> list[str]:
        return []

    def rejects(self) -> Rejects:
        assert self._temporary is not None
        return Rejects(self._temporary, REJECTS)

    def _begin(self, settings: dict[str, Any], resume: Resume | None) -> None:
        left = Leftovers.read(self.folder, self.own)
        if self._part is None and not left.commit:
            self._has_parts_to_discard()
        if self._part is not None and resume:
            self.replacing = True
        elif resume is None:
            self._refuse_to_discard(left)
            self._existing.files(self.replacing)
        elif found := left if left.resumable else self._existing.complete():
            resume(found)
            self.replacing = True
        else:
            self._existing.files(replacing=False)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)
