"""Proves that a staged file is still the one that was written, mostly without reading it."""

from __future__ import annotations

from typing import NamedTuple

from recstream._commit.manifest import Entry
from recstream._core.crc import crc32c
from recstream._io.checksum import Checksum, changed_ranges
from recstream._io.folder import Folder
from recstream._io.sink import Staged
from recstream._wording import printable
from recstream.errors import CorruptDataError, DisturbedError

# Reading this much costs about as much as asking after the file, and relies on no clock.
ALWAYS_READ = 64 * 1024
KEEP_AWAY = "keep other programs, such as a cleaner of old files, away from its folder"


class Written(NamedTuple):
    size: int
    crc32c: int

    @classmethod
    def of(cls, file: Entry | Staged) -> Written:
        return cls(file.size, file.crc32c)


class Prover:
    """A file's *version* is its time of change, or its tag in a store.

    `versions` has, by staged name, the one at which a file was last known to be sound. A file
    with any other is read, and its checksum decides. So a staging may be copied or restored.
    """

    def __init__(self, versions: dict[str, str]) -> None:
        self.versions = versions

    def note(self, folder: Folder, name: str) -> None:
        """For a file that is known to be sound now."""
        if identity := folder.settled_identity(name):
            self.versions[name] = str(identity[1])

    def flaw(self, folder: Folder, name: str, written: Written, staged: str = "") -> str | None:
        """What is wrong with the file, in words. `staged` is its name before a rename."""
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
    """Reads the file. None if it is not there."""
    found = Checksum()
    try:
        for block in folder.blocks(name):
            found.update(block)
    except FileNotFoundError:
        return None
    return Written(found.size, found.crc)


def _measured(folder: Folder, name: str, size: int) -> Written | None:
    """A store gives a small file in one request."""
    if size > ALWAYS_READ or folder.moves_in_place:
        return measured(folder, name)
    data = folder.read(name)
    return None if data is None else Written(len(data), crc32c(data))


def require_unchanged(folder: Folder, file: Entry) -> None:
    """Reads a published file, whose bytes are about to be relied on."""
    if measured(folder, file.name) != Written.of(file):
        path = printable(folder.path(file.name))
        raise CorruptDataError(f"{path} is not as it was written; run `recstream verify`")


def starts_with(folder: Folder, name: str, written: Written) -> bool:
    """For a file that may have grown since."""
    if (folder.size(name) or 0) < written.size:
        return False
    return not any(changed_ranges(folder.blocks(name), written.size, written.crc32c, ""))
