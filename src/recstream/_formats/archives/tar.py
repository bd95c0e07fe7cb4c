"""Lists a tar, plain or compressed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import IO, Any

from recstream._formats.archives.base import (
    AGAIN,
    FILE,
    FOLDER,
    HARD_LINK,
    OTHER,
    SYMBOLIC_LINK,
    Damaged,
    Entry,
)
from recstream._formats.webdataset.headers import header_at
from recstream._formats.webdataset.walk import (
    BLOCK,
    EXTENSIONS,
    FILES,
    LARGEST_EXTENSION,
    WITHOUT_DATA,
    Fault,
    extension,
)

Opener = Callable[[str], IO[bytes]]

_SORTS = {**dict.fromkeys(FILES, FILE), "5": FOLDER, "1": HARD_LINK, "2": SYMBOLIC_LINK}
_TARGET = slice(157, 257)


def is_tar(start: bytes) -> bool:
    return header_at(start, 0) is not None or start[:BLOCK] == bytes(BLOCK)


def decompressor(start: bytes) -> Opener | None:
    """Returns an opener if `start` shows a compressed file. The opened file can seek, slowly."""
    module: Any
    if start.startswith(b"\x1f\x8b"):
        from isal import igzip as module
    elif start.startswith(b"BZh"):
        import bz2 as module
    elif start.startswith(b"\xfd7zXZ\0"):
        import lzma as module
    else:
        return None
    return module.open  # type: ignore[no-any-return]


def entries(file: IO[bytes], start: int = 0, stop: float = math.inf) -> Iterator[Entry]:
    """Yields the entries of the tar at offset `start`.

    This never seeks backwards, and the caller may read ahead in the file between entries.
    """
    offset, stated = start, dict[str, str]()
    while True:
        block = b""
        if offset + BLOCK <= stop:  # a file system may raise an error for a seek far past the end
            file.seek(offset)
            block = file.read(BLOCK)
        offset += BLOCK
        if (header := header_at(block, 0)) is None:
            if block == bytes(BLOCK):
                return
            how = "cut short" if len(block) < BLOCK else f"damaged at byte {offset - BLOCK:,}"
            raise Damaged(f"it is {how}{AGAIN}")
        name, size, kind, _ = header
        if kind == "0" and not stated and name[-1:] != "/":  # the common case
            yield name.encode(), FILE, offset, size, b"", ()
        elif kind in EXTENSIONS:
            stated |= _stated(file, kind, size)
        elif kind == "S" or "sparse" in stated:
            raise Damaged("it has a sparse file; make the tar without --sparse")
        else:
            name, size = stated.get("path", name), int(stated.get("size", size))
            sort = FOLDER if name.endswith("/") else _SORTS.get(kind, OTHER)
            size *= kind not in WITHOUT_DATA
            target = stated.get("linkpath", "").encode() or block[_TARGET].partition(b"\0")[0]
            yield name.encode(), sort, offset, size, target, ()
            stated = {}
        offset += size + -size % BLOCK


def _stated(file: IO[bytes], kind: str, size: int) -> dict[str, str]:
    if size > LARGEST_EXTENSION:
        raise Damaged("a member's header claims over 1 MiB")
    try:
        return extension(kind, file.read(size))
    except Fault as fault:
        raise Damaged(fault.reason + AGAIN) from None
