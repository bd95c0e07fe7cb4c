"""Verifies that a staged file is unchanged since it was written, usually without reading it."""

from __future__ import annotations

from typing import NamedTuple

from recstream._commit.manifest import Entry
from recstream._core.crc import crc32c
from recstream._io.checksum import Checksum, changed_ranges
from recstream._io.folder import Folder
from recstream._io.sink import Staged
from recstream._wording import printable
from recstream.errors import CorruptDataError, DisturbedError

# Reading this much costs about as much as a stat call, and does not depend on a clock.
ALWAYS_READ = 64 * 1024
KEEP_AWAY = "keep other programs, such as a cleaner of old files, away from its folder"


class Written(NamedTuple):
    size: int
    crc32c: int

    @classmethod
    def of(cls, file: Entry | Staged) -> Written:
        return cls(file.size, file.crc32c)


class Prover:
    """A file's *version* is its modification time, or its tag in an object store.

    `versions` maps each staged name to the version at which the file was last known to be intact. A
    file with any other version is read, and its checksum decides. A staging folder can therefore be
    copied or restored.
    """

    def __init__(self, versions: dict[str, str]) -> None:
        self.versions = versions

    def note(self, folder: Folder, name: str) -> None:
        """Records the current version of a file that is known to be intact."""
        if identity := folder.settled_identity(name):
            self.versions[name] = str(identity[1])

    def flaw(self, folder: Folder, name: str, written: Written, staged: str = "") -> str | None:
        """Describes what is wrong with the file, or returns None. `staged` is its former name."""
        identity, key = folder.identity(name), staged or name
        if identity is None:
            return "is missing"
        size, version = identity[0], str(identity[1])
        if size != written.size:
            return f"has {size:,} bytes, and was written with {written.size:,}"
        if size > ALWAYS_READ and self.versions.get(key) == version:
            return None
        if _measured(folder, name, size) != written:
            return "no longer has the bytes that were written"
        if size > ALWAYS_READ:
            self.versions[key] = version
        return None

    def require(self, folder: Folder, name: str, written: Written) -> None:
        if flaw := self.flaw(folder, name, written):
            raise disturbed(folder.path(name), flaw)


def disturbed(path: str, flaw: str) -> DisturbedError:
    return DisturbedError(f"{printable(path)} {flaw}; {KEEP_AWAY}")


def measured(folder: Folder, name: str) -> Written | None:
    """Reads the file, and returns its size and checksum. Returns None if it is missing."""
    found = Checksum()
    try:
        for block in folder.blocks(name):
            found.update(block)
    except FileNotFoundError:
        return None
    return Written(found.size, found.crc)


def _measured(folder: Folder, name: str, size: int) -> Written | None:
    """Like `measured`, but fetches a small file from an object store in one request."""
    if size > ALWAYS_READ or folder.moves_in_place:
        return measured(folder, name)
    data = folder.read(name)
    return None if data is None else Written(len(data), crc32c(data))


def require_unchanged(folder: Folder, file: Entry) -> None:
    """Verifies a published file whose bytes are about to be reused."""
    if measured(folder, file.name) != Written.of(file):
        path = printable(folder.path(file.name))
        raise CorruptDataError(f"{path} has changed since it was written; run `recstream verify`")


def starts_with(folder: Folder, name: str, written: Written) -> bool:
    """Whether the file starts with the bytes that were written. It may have grown since."""
    if (folder.size(name) or 0) < written.size:
        return False
    return not any(changed_ranges(folder.blocks(name), written.size, written.crc32c, ""))
