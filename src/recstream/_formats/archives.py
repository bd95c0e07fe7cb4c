"""Lists the members of the tars and zips that converters take for folders."""

from __future__ import annotations

import enum
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from recstream._formats.webdataset.headers import header_at
from recstream._formats.webdataset.walk import BLOCK, EXTENSIONS, Fault, extension

ARCHIVE_NAME = re.compile(rb"(?i)\.(?:zip|tar(?:\.(?:gz|bz2|xz|zst))?|t[gx]z|tbz2?|7z|rar)\Z")
PLAIN_TAR_NAME = re.compile(rb"(?i)\.tar\Z")
STORED, DEFLATED = 0, 8  # a zip's methods

_LARGEST_EXTENSION = 1024 * 1024
_ENCRYPTED, _IN_UTF8 = 0x1, 0x800  # a zip's flags
_LINK_MODE = 0o12  # the top bits of a Unix mode
_CUT = "it is cut short; download or copy it again"

Opener = Callable[[str], IO[bytes]]


class Damaged(Exception):
    """The message says how, and leaves it to the caller to name the archive."""


class Sort(enum.Enum):
    FILE = enum.auto()
    FOLDER = enum.auto()
    HARD_LINK = enum.auto()
    SYMBOLIC_LINK = enum.auto()
    OTHER = enum.auto()


_SORTS = {
    **dict.fromkeys("07\0", Sort.FILE),
    "5": Sort.FOLDER,
    "1": Sort.HARD_LINK,
    "2": Sort.SYMBOLIC_LINK,
}


class Zipped(NamedTuple):
    method: int  # -1 if it is encrypted
    size: int  # as it is stored
    crc32: int


class Entry(NamedTuple):
    name: bytes  # as the archive has it, so it may lead anywhere
    sort: Sort
    offset: int  # of its data in a tar, and of its header in a zip
    size: int
    target: bytes = b""  # of a link
    zipped: Zipped | None = None


def is_zip(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(start: bytes) -> bool:
    return header_at(start, 0) is not None or start[:BLOCK] == bytes(BLOCK)


def decompressor(start: bytes) -> Opener | None:
    """What opens a file that starts so, if it is compressed. Its files can seek, slowly."""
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


def is_damage(error: Exception) -> bool:
    """Whether it is what a decompressor or this module raises for bad data."""
    if isinstance(error, OSError):
        return error.errno is None
    return isinstance(error, (Damaged, EOFError)) or type(error).__name__ in (
        "IsalError",
        "LZMAError",
    )


def tar_entries(file: IO[bytes], start: int = 0, stop: float = math.inf) -> Iterator[Entry]:
    """Of the tar at that offset. It never seeks back, and the caller may read on meanwhile."""
    offset, stated = start, dict[str, str]()
    while True:
        file.seek(offset)
        block = file.read(BLOCK) if offset + BLOCK <= stop else b""
        if (header := header_at(block, 0)) is None:
            if block == bytes(BLOCK):
                return
            raise Damaged(_CUT if len(block) < BLOCK else f"it is damaged at byte {offset:,}")
        name, size, kind, _ = header
        offset += BLOCK
        if kind in EXTENSIONS:
            if size > _LARGEST_EXTENSION:
                raise Damaged(f"the header at byte {offset - BLOCK:,} claims over 1 MiB")
            try:
                stated |= extension(kind, file.read(size))
            except Fault as fault:
                raise Damaged(fault.reason) from None
        elif kind == "S" or "sparse" in stated:
            raise Damaged("it has a sparse file; make the tar without --sparse")
        else:
            if stated:
                name, size = stated.get("path", name), int(stated.get("size", size))
            sort = Sort.FOLDER if name.endswith("/") else _SORTS.get(kind, Sort.OTHER)
            size *= kind not in "123456"
            if sort is Sort.FILE:
                yield Entry(name.encode(), sort, offset, size)
            else:
                target = stated.get("linkpath", "").encode() or block[157:257].partition(b"\0")[0]
                yield Entry(name.encode(), sort, offset, size, target)
            stated = {}
        offset += size + -size % BLOCK


def zip_entries(file: IO[bytes]) -> Iterator[Entry]:
    import zipfile

    try:
        members = zipfile.ZipFile(file).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise Damaged(f"it is cut short or damaged ({error}); download or copy it again") from None
    members.reverse()
    while members:  # which frees each in turn
        member = members.pop()
        name = member.filename.encode("utf-8" if member.flag_bits & _IN_UTF8 else "cp437")
        if not name.isascii() and name.decode(errors="ignore").encode() != name:
            name = member.filename.encode()  # macOS writes UTF-8 without saying so; this is not
        name = name.replace(b"\\", b"/")  # as PowerShell writes them
        sort = Sort.OTHER if member.external_attr >> 28 == _LINK_MODE else Sort.FILE
        method = -1 if member.flag_bits & _ENCRYPTED else member.compress_type
        yield Entry(
            name,
            Sort.FOLDER if name.endswith(b"/") else sort,
            member.header_offset,
            member.file_size,
            zipped=Zipped(method, member.compress_size, member.CRC),
        )


def unzip(path: os.PathLike[str], offset: int, out: IO[bytes]) -> None:
    """Writes the member whose header is there, a piece at a time. Raises `Damaged`."""
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            member = next(each for each in archive.infolist() if each.header_offset == offset)
            with archive.open(member) as content:
                shutil.copyfileobj(content, out)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise Damaged(f"it is damaged ({error}); download or copy it again") from None


def zip_header_size(start: bytes) -> int:
    """Of the member's own header with which those bytes start."""
    return 30 + int.from_bytes(start[26:28], "little") + int.from_bytes(start[28:30], "little")


def unzipped(data: bytes, zipped: Zipped, size: int) -> bytes:
    """Allocates no more than `size` and a byte. Raises `Damaged`."""
    from isal import isal_zlib

    if zipped.method == DEFLATED:
        try:
            data = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS).decompress(data, size + 1)
        except isal_zlib.error:  # type: ignore[misc]  # its stub is wrong
            data = b"?"
    if len(data) != size or isal_zlib.crc32(data) != zipped.crc32:
        raise Damaged("it is damaged in the zip; download or copy that again")
    return data
