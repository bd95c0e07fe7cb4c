"""The files beside a journal that hold a run's progress within a shard, and its attachments.

Each checkpoint replaces the previous one, so checkpoints do not make the journal grow.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any, NamedTuple

from recstream._commit import bundle
from recstream._commit.checkpoint import OpenFiles
from recstream._commit.proof import Written, starts_with
from recstream._commit.stored import dump, load
from recstream._io.checksum import Checksum
from recstream._io.folder import Folder
from recstream._io.names import ATTACHED, CHECKPOINT, FAR_SPOOL, SPOOL, OwnNames
from recstream._io.source import PinnedFile


class Place(NamedTuple):
    """The location of a staged file: a folder, and a name in that folder."""

    folder: Folder
    name: str


class Unfinished:
    """`spool_dir` is set if a shuffle's spool file is stored outside the staging folder."""

    def __init__(self, folder: Folder, own: OwnNames, spool_dir: Folder | None = None) -> None:
        self._folder = folder
        self._own = own
        self._spool_dir = spool_dir

    def place_of(self, staged: str) -> Place:
        if staged != FAR_SPOOL or self._spool_dir is None:
            return Place(self._folder, self._own.staged(staged))
        import hashlib  # slow to import, and few writers have a spool file in `spool_dir`

        owner = hashlib.sha256(os.fsencode(self._folder.path(self._own.staging))).hexdigest()
        return Place(self._spool_dir, f"_recstream.{owner[:16]}.{SPOOL}")

    def save(self, files: OpenFiles, steps: int, state: dict[str, Any]) -> None:
        """`steps` is the journal's number of finished files.

        `state` belongs to the file writers.
        """
        contents = {"steps": steps, "open": dump(files), "state": state}
        bundle.write(self._folder, self._own.staged(CHECKPOINT), contents)

    def checkpoint(self, steps: int) -> OpenFiles | None:
        """Returns None if the checkpoint is missing or damaged, or was not taken after `steps`."""
        contents = bundle.read(self._folder, self._own.staged(CHECKPOINT))
        with contextlib.suppress(TypeError, KeyError, ValueError):
            return load(OpenFiles, contents["open"]) if contents["steps"] == steps else None
        return None

    def state(self) -> dict[str, Any] | None:
        contents = bundle.read(self._folder, self._own.staged(CHECKPOINT))
        return None if contents is None else dict(contents["state"])

    def has_its_files(self, files: OpenFiles) -> bool:
        """Verifies the files by reading them, since they may have grown or been patched."""
        for member, file in files.end.files.items():
            folder, name = self.place_of(file.name)
            if (size := folder.size(name)) is None or size < file.size:
                return False
            now = Checksum(size=file.size, crc=file.crc32c)
            with PinnedFile(folder.path(name)).open() as opened:
                for offset, old in files.provisional_in(member).items():
                    now.patch(offset, old, opened.read_at(offset, len(old)))
            if not starts_with(folder, name, Written(now.size, now.crc)):
                return False
        return True

    def cut_back(self, files: OpenFiles) -> bool:
        """Truncates the files to the checkpoint. Returns False if one is missing or too short."""
        for file in files.end.files.values():
            folder, name = self.place_of(file.name)
            if (size := folder.size(name)) is None or size < file.size:
                return False
            folder.reopen(name, file.size).close()
        return True

    def save_attachments(self, files: dict[str, bytes]) -> None:
        bundle.write(self._folder, self._own.staged(ATTACHED), list(files.items()))

    def attachments(self) -> dict[str, bytes]:
        pairs = bundle.read(self._folder, self._own.staged(ATTACHED))
        return {name: bytes(content) for name, content in pairs or ()}
