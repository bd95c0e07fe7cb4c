"""Creates the files in a staging folder, and reopens them from a checkpoint."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from recstream._commit.attachments import Attachments
from recstream._commit.existing import Existing
from recstream._commit.proof import disturbed
from recstream._commit.unfinished import Unfinished
from recstream._io.checksum import Checksum
from recstream._io.folder import File, Folder
from recstream._io.names import CHECKPOINT
from recstream._io.sink import SMALL_BUFFER, Sink, Staged


class StagedFiles(abc.ABC):
    """`spool_dir` is set if a shuffle's spool file is stored outside the staging folder."""

    def __init__(self, existing: Existing, spool_dir: Folder | None) -> None:
        self.folder = existing.folder
        self.own = existing.own
        self.spool_dir = spool_dir
        self.attachments = Attachments(existing)
        self._saved_attachments = self.attachments.files
        self._files: dict[str, File] = {}  # files that are open, or not yet journalled

    @abc.abstractmethod
    def require_claim(self) -> None:
        """Raises if the staging folder is no longer this writer's. Called before each change."""

    @property
    def unfinished(self) -> Unfinished:
        return Unfinished(self.folder, self.own, self.spool_dir)

    def create(
        self, name: str, buffer_size: int = SMALL_BUFFER, with_prefixes: bool = False
    ) -> Sink:
        self.require_claim()
        folder, place = self.unfinished.place_of(name)
        self._files[name] = folder.create(place)
        if folder is not self.folder:
            folder.sync()
        return Sink(self._files[name], name, buffer_size, Checksum(with_prefixes))

    def put(self, name: str, content: bytes) -> Staged:
        sink = self.create(name)
        sink.write(content)
        return sink.finish()

    def reopen(
        self,
        staged: Staged,
        buffer_size: int = SMALL_BUFFER,
        with_prefixes: bool = False,
        provisional: Mapping[int, bytes] = {},
    ) -> Sink:
        """Reopens a file as it was at a checkpoint. Any later changes are undone."""
        self.require_claim()
        folder, place = self.unfinished.place_of(staged.name)
        file = self._files[staged.name] = folder.reopen(place, staged.size)
        for offset, data in provisional.items():
            file.write_at(offset, data)
        checksum = Checksum(with_prefixes, staged.size, staged.crc32c, staged.prefix_crcs)
        sink = Sink(file, staged.name, buffer_size, checksum)
        sink.provisional |= provisional
        return sink

    def freeze(self, log: Staged) -> Staged:
        """Prepares a growing log file for publishing."""
        return replace(log, name=self.folder.freeze(self.own.staged(log.name)).rpartition("/")[2])

    def saved_state(self) -> dict[str, Any]:
        """Returns the `state` that the resumed run passed to `add_open`."""
        if (state := self.unfinished.state()) is None:
            raise self.damaged_checkpoint()
        return state

    def damaged_checkpoint(self) -> Exception:
        return disturbed(self.folder.path(self.own.staged(CHECKPOINT)), "is missing or damaged")

    def remove(self, staged: str) -> None:
        folder, name = self.unfinished.place_of(staged)
        self.require_claim()
        self._files.pop(staged, None)
        folder.remove(name)

    def save_attachments(self) -> None:
        """Saves the attachments for a salvage. A resumed program attaches them again itself."""
        if (files := self.attachments.files) is not self._saved_attachments:
            self.require_claim()
            self.unfinished.save_attachments(self.unfinished.attachments() | files)
            self._saved_attachments = files
