"""Reads a file's stated size and open flag from its superblock. h5py exposes neither."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._formats.hdf5.structures import SIGNATURE
from recstream._io.source import OpenFile

_SMALLEST_USER_BLOCK = 512
_LONGEST = 128
_WRITING, _CONSISTENT = 1, 2


@dataclass(frozen=True)
class Superblock:
    version: int
    unclosed: bool
    file_size: int


def next_start(start: int) -> int:
    """Returns the next offset to try. A user block of 512, 1,024, ... bytes may come first."""
    return 2 * start or _SMALLEST_USER_BLOCK


def read_superblock(file: OpenFile) -> Superblock | None:
    """Returns None if the file has no superblock, or one of an unknown version."""
    start = 0
    while not (data := file.read_at(start, _LONGEST)).startswith(SIGNATURE):
        if not data:
            return None
        start = next_start(start)
    if len(data) < 24 or (version := data[8]) > 3:
        return None
    # The size of an address, the flags, and where the addresses start.
    if version < 2:
        width, flags, first = data[13], data[20], 24 + 4 * version
    else:
        width, flags, first = data[9], data[11], 12
    if len(data) < first + 3 * width:
        return None
    base, _, end = (int.from_bytes(data[first + n * width :][:width], "little") for n in range(3))
    # The library sets the first flag while it writes, in every superblock version, though it checks
    # the flag only in version 3. Early releases set both flags, and left them set.
    return Superblock(version, flags & (_WRITING | _CONSISTENT) == _WRITING, end - base + start)
