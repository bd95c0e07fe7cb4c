"""Small files beside a dataset. Datasets in one folder may share a file that is identical."""

from __future__ import annotations

import os
from collections.abc import Collection

from recstream._commit.existing import Existing
from recstream._commit.manifest import ATTACHMENT, Entry, Manifest
from recstream._core.crc import crc32c
from recstream._io.names import OwnNames, is_plain, is_reserved
from recstream._message import OVERWRITE, Clash, with_facts
from recstream._platform import flaw_of_name
from recstream._wording import preview, printable
from recstream.errors import UsageError

_MOST_BYTES = 16 * 1024 * 1024  # in total, because they stay in memory until the end
_MOST_FILES = 1000


class Attachments:
    def __init__(self, existing: Existing) -> None:
        self.files: dict[str, bytes] = {}
        # Datasets that share these files and are replaced one after another. Their old attachments
        # do not count as conflicts.
        self.siblings: Collection[str] = ()
        self._existing = existing

    def add(self, name: object, data: object, replacing: bool, complete: bool) -> None:
        name, content = self.checked(name, data)
        self._check(name, content, replacing, complete)
        self.files = dict(sorted({**self.files, name: content}.items()))

    def checked(self, name: object, data: object) -> tuple[str, bytes]:
        if not isinstance(name, str) or not _is_portable(name):
            raise UsageError(
                f"an attachment's name must be a file name, with no folder: {preview(name)}"
            )
        if flaw := flaw_of_name(name):
            raise UsageError(f"{flaw}; choose another name than {preview(name)}")
        if is_reserved(name) or self._existing.is_data(name):
            raise UsageError(f"{printable(name)} is reserved for a dataset; choose another name")
        if not isinstance(data, (str, bytes, bytearray, memoryview)):
            raise UsageError(f"an attachment must be bytes or text, not {preview(data)}")
        others = sum(len(file) for other, file in self.files.items() if other != name)
        size = len(data) if isinstance(data, str) else memoryview(data).nbytes
        if others + size > _MOST_BYTES or len(self.files.keys() | {name}) > _MOST_FILES:
            raise UsageError(
                f"attachments are limited to {_MOST_FILES:,} files and 16 MiB in total; "
                "write larger data as records"
            )
        return name, data.encode() if isinstance(data, str) else bytes(data)

    def entry(self, name: str, content: bytes, replacing: bool) -> Entry:
        """Returns the manifest entry for an attachment. Raises if it cannot be published."""
        self._check(name, content, replacing, complete=False)
        borrowed = self._existing.is_someones(name) and self._existing.folder.read(name) == content
        size, crc = len(content), crc32c(content)
        return Entry(name=name, role=ATTACHMENT, borrowed=borrowed, size=size, crc32c=crc)

    def in_the_way(self, manifest: Manifest, old: list[str]) -> list[str]:
        """Returns the attachment names that are taken by files other than the `old` ones."""
        names = {file.name for file in manifest.with_role(ATTACHMENT)}.difference(old)
        return sorted(names.intersection(self._existing.folder.names())) if names else []

    def _check(self, name: str, content: bytes, replacing: bool, complete: bool) -> None:
        folder, shown = self._existing.folder, printable(name)
        if folder.size(name) == len(content) and folder.read(name) == content:
            return
        problem: str
        if owner := self._existing.other_owners(but=self.siblings if replacing else ()).get(name):
            problem = (
                f"needs a different {shown} from the one that belongs to {printable(owner)} "
                "beside it; "
                + with_facts(Clash("make them the same"), name=name)
                + ", or use another folder"
            )
        elif folder.is_folder(name) or OwnNames(name).manifest in folder.names():
            problem = f"needs the name {shown}, which a folder or a dataset has; move that away"
        elif self._existing.base and folder.size(name) is not None:
            problem = f"has a different {shown}, which an append never rewrites; choose a new name"
        elif complete or (folder.size(name) is not None and not replacing):
            problem = (
                f"needs a different {shown} from the existing one; pass "
                + OVERWRITE
                + " to write it"
            )
        else:
            return
        raise self._existing.refusal(problem)


def _is_portable(name: str) -> bool:
    fits = name.isprintable() and len(os.fsencode(name)) <= 255
    return fits and is_plain(name) and "\\" not in name
