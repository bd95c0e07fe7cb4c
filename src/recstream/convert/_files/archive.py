"""Reads the files of a tar or zip in place. Nothing is ever extracted under a member's name."""

from __future__ import annotations

import math
import os
import posixpath
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from recstream._failures import BadValue
from recstream._formats.archives import base, tar, zips
from recstream._formats.archives.base import (
    FILE,
    FOLDER,
    HARD_LINK,
    SYMBOLIC_LINK,
    Damaged,
    Entry,
    ReadAt,
)
from recstream._formats.containers import kind_of
from recstream._images.files import read_range
from recstream._message import Changed
from recstream._wording import printable
from recstream._writer.caller import warner
from recstream.convert._files.compressed import Aside, Stream
from recstream.convert._files.names import Index, Names
from recstream.errors import SourceError, UsageError

Scratch = Callable[[], IO[bytes]]

OUTSIDE = "in the archive under names that lead outside it"
NO_FILES = "links and devices in the archive"
LARGEST_MEMBER = 2**31 - 1

_DEEPEST = 64  # folders
_LONGEST_NAME = 4096
_ODD_STEPS = frozenset({b"", b".", b".."})
_MOST_NESTED = 2  # tars in a tar
_MOST_HOPS = 8
_USUAL_ZIP_HEADER = 256  # bytes, with the name
_PIECE = 1 << 20
_NOT_ZIPPED = (0, -1, 0)  # the values for a file in a tar, even if the tar is in a zip


class _Link(NamedTuple):
    name: bytes
    target: bytes
    is_hard: bool
    files_before: int  # the number of files that precede it in the archive


class Archive:
    """A listed tar or zip, whose files are numbered.

    A tar inside the archive appears as a folder, named without the suffix. Folder names end with a
    slash, and the top folder's name is empty. With `is_a_folder`, the archive itself stands for a
    folder, so a leading path component that repeats the archive's name is removed.
    """

    def __init__(self, path: Path, scratch: Scratch, is_a_folder: bool = False) -> None:
        self.path = path
        self.names = Names()
        self.sizes = array("q")
        self.files: dict[bytes, array[int]] = {b"": array("i")}  # the files directly in each folder
        # The base names of each folder's subfolders.
        self.folders: dict[bytes, list[bytes]] = {b"": []}
        self.passed_over: list[tuple[str, bytes]] = []  # the reason and name of each ignored member
        self._path, self._scratch = os.fsencode(path), scratch
        self._offsets = array("q")
        self._zipped = array("q")  # in a zip, each file's method, stored size and CRC
        self._links: list[_Link] = []
        start, self._stamp = read_range(self._path, 0, 512)
        decompressor = None if tar.is_tar(start) else tar.decompressor(start)
        self._stream = decompressor and Stream(decompressor(str(path)))
        # Whether reading a file means reading all earlier ones.
        self.is_one_pass = bool(decompressor)
        self._end = math.inf if decompressor else self._stamp[0]  # no member lies past this offset
        self._is_zip = zips.is_zip(start) and not tar.is_tar(start)
        self._aside: Aside | None = None
        own = os.fsencode(path.stem) + b"/" if is_a_folder else b""
        with self._reading(), decompressor(str(path)) if decompressor else path.open("rb") as file:
            self._list(file, own)
        self._range(0, 0)
        self._resolve_links()
        self._drop_replaced()

    def find(self, name: bytes) -> int | None:
        """Returns a file's number, or None. If a name repeats, the last wins, as in unpacking."""
        return found[-1] if (found := self._index.find(name)) else None

    def place(self, number: int) -> int:
        return self._offsets[number]

    def is_in_the_stream(self, number: int) -> bool:
        return self.is_one_pass and not (self._aside and self._aside.has(number))

    def read(self, number: int) -> bytes:
        """Returns a file's content.

        It is thread-safe, and raises `BadValue` for a damaged member.
        """
        offset, size = self._offsets[number], self.sizes[number]
        if not self._is_zip:
            return self.reader(number)(0, size) if self._stream else self._range(offset, size)
        method, stored, crc = self._zipped[3 * number : 3 * number + 3]
        if stored < 0:
            return self._range(offset, size)
        data = self._range(offset, _USUAL_ZIP_HEADER + stored)
        if (start := zips.header_size(data)) > _USUAL_ZIP_HEADER:
            data, start = self._range(offset + start, stored), 0
        try:
            return zips.unpacked(data[start : start + stored], method, size, crc)
        except Damaged as damage:
            raise BadValue(str(damage)) from None

    def reader(self, number: int) -> ReadAt:
        """Returns a function that reads pieces of a file.

        Going back is slow if it is compressed.
        """
        start, size = self._offsets[number], self.sizes[number]
        method, stored, crc = self._zipped[3 * number : 3 * number + 3] or _NOT_ZIPPED
        read: ReadAt = self._range
        if self._aside and self._aside.has(number):
            start, read = self._aside.place(number), self._aside.read
        elif self._stream:
            read = self._stream.read
        elif stored >= 0:
            first = start + zips.header_size(self._range(start, zips.HEADER_SIZE))
            unzipping = zips.Unzipping(self._range, range(first, first + stored), method, size, crc)
            start, read = 0, unzipping.read

        def read_at(offset: int, most: int) -> bytes:
            with self._reading():
                data = read(start + offset, min(most, size - offset)) if offset < size else b""
            if self._stream:
                self._range(0, 0)
            return data

        return read_at

    def set_aside(self, numbers: Iterable[int]) -> None:
        """Makes these files quick to read in any order, by copying them out of a compressed tar."""
        if not self._stream:
            return
        self._aside = self._aside or Aside(self._scratch(), len(self.names))
        for number in sorted(filter(self.is_in_the_stream, numbers), key=self.place):
            if self.is_in_the_stream(number):
                read, starts = self.reader(number), range(0, self.sizes[number], _PIECE)
                self._aside.add(number, (read(start, _PIECE) for start in starts))

    def _range(self, offset: int, size: int) -> bytes:
        try:
            data, stamp = read_range(self._path, offset, min(size, self._stamp[0]))
        except FileNotFoundError:
            data, stamp = b"", None
        if stamp != self._stamp:
            cure = "run it again once nothing writes to the source"
            raise SourceError(Changed(f"{self.path} changed while it was being converted; {cure}"))
        return data

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not base.is_damage(error):
                raise
            self._range(0, 0)
            cure = "" if isinstance(error, Damaged) else base.AGAIN
            raise SourceError(f"{self.path} cannot be read: {error}{cure}") from error

    def _list(self, file: IO[bytes], own: bytes) -> None:
        start = file.read(512)
        if tar.is_tar(start):
            self._add_all(file, tar.entries(file, 0, self._end), b"", own, 0)
            while self._stream and file.read(_PIECE):  # verifies the checksum at the end
                pass
        elif self._is_zip:
            guessed = deque[bytes](maxlen=1)
            self._add_all(file, zips.entries(file, guessed.append), b"", own, 0)
            for name in guessed:
                warner()(
                    printable(
                        f"{self.path} has names that are not UTF-8, such as {name.decode()}. "
                    )
                    + "If that is garbled, make the zip again with UTF-8 names"
                )
        else:
            what = f", but {kind}" if (kind := kind_of(start)) else ""
            raise UsageError(
                f"{self.path} is not a folder, tar or zip{what}. A tar may be compressed with "
                "gzip, bzip2 or xz"
            )

    def _add_all(
        self, file: IO[bytes], entries: Iterator[Entry], within: bytes, own: bytes, depth: int
    ) -> None:
        for given, sort, offset, size, target, zipped in entries:
            if (name := _inside(given, own)) is None:
                self.passed_over.append((OUTSIDE, within + given[:_LONGEST_NAME]))
            elif sort != FILE or not name:
                self._add_other(within, name, sort, target, own)
            elif (
                name[-1] in b"rR"
                and depth < _MOST_NESTED
                and (start := self._start_of_a_tar(file, name, offset, zipped))
            ):
                self._folder(folder := within + name[:-4] + b"/")
                inner = tar.entries(file, start, min(start + size, self._end))
                self._add_all(file, inner, folder, posixpath.basename(name[:-4]) + b"/", depth + 1)
            else:
                if self._is_zip:
                    self._zipped.extend(zipped or _NOT_ZIPPED)
                self._add(within + name, offset, size)

    def _add_other(self, within: bytes, name: bytes, sort: int, target: bytes, own: bytes) -> None:
        if sort == FOLDER:
            self._folder(within + name + b"/" if name else within)
        elif name and sort == HARD_LINK and (file := _inside(target, own)):
            self._links.append(_Link(within + name, within + file, True, len(self.names)))
        elif name and sort == SYMBOLIC_LINK and not target.startswith(b"/"):
            beside = posixpath.normpath(posixpath.join(within + posixpath.dirname(name), target))
            self._links.append(_Link(within + name, beside, False, len(self.names)))
        else:
            self.passed_over.append((NO_FILES, within + name))

    def _start_of_a_tar(
        self, file: IO[bytes], name: bytes, offset: int, zipped: tuple[int, ...]
    ) -> int | None:
        """Returns the offset of the member's data if it is a tar that can be read in place."""
        if not base.PLAIN_TAR_NAME.search(name) or posixpath.basename(name).startswith(b"."):
            return None
        if not zipped:
            return offset
        file.seek(offset)
        start = offset + zips.header_size(file.read(zips.HEADER_SIZE))
        return start if zipped[0] == zips.STORED else None

    def _add(self, name: bytes, offset: int, size: int) -> None:
        if (folder := name[: name.rfind(b"/") + 1]) not in self.files:
            self._folder(folder)
        self.files[folder].append(len(self.sizes))
        self.names.add(name)
        self._offsets.append(offset)
        self.sizes.append(size)

    def _folder(self, name: bytes) -> None:
        if name not in self.files:
            parent = name[: name.rfind(b"/", 0, -1) + 1]
            self._folder(parent)
            self.files[name], self.folders[name] = array("i"), []
            self.folders[parent].append(name[len(parent) : -1])

    def _resolve_links(self) -> None:
        """Makes each link to a file in the archive an alias of that file. Ignores other links."""
        by_name: dict[bytes, list[int]] = {}
        for index, link in enumerate(self._links):
            by_name.setdefault(link.name, []).append(index)
        found = []
        for name, indexes in by_name.items():
            if (number := self.find(name)) is not None and (
                number >= self._links[indexes[-1]].files_before
            ):
                continue  # a later file replaces the link
            if (number := self._follow(indexes[-1], by_name)) is None:
                self.passed_over.append((NO_FILES, name))
            else:
                found.append((name, number))
        for name, number in found:
            self._add(name, self._offsets[number], self.sizes[number])
            self._zipped.extend(self._zipped[3 * number : 3 * number + 3])
        if found:
            del self._index
        self._links.clear()

    def _follow(self, index: int, by_name: dict[bytes, list[int]]) -> int | None:
        """Returns the number of the file that link `index` leads to, or None.

        If several members have the target's name, a hard link means the last one before it, and a
        symbolic link means the last one of all. That is the result of unpacking the archive.
        """
        for _ in range(_MOST_HOPS + 1):
            link = self._links[index]
            files, links = self._index.find(link.target), by_name.get(link.target, [])
            if link.is_hard:
                earlier = bisect_left(files, link.files_before), bisect_left(links, index)
                if any(earlier):
                    files, links = files[: earlier[0]], links[: earlier[1]]
            if not links or (files and files[-1] >= self._links[links[-1]].files_before):
                return files[-1] if files else None
            index = links[-1]
        return None

    def _drop_replaced(self) -> None:
        names = self.names
        replaced = {n for n in self._index.doubled() if self.find(names[n]) != n}
        for folder in {name[: name.rfind(b"/") + 1] for name in map(names.__getitem__, replaced)}:
            self.files[folder] = array("i", (n for n in self.files[folder] if n not in replaced))

    @cached_property
    def _index(self) -> Index:
        return Index(self.names)


def _inside(name: bytes, own: bytes) -> bytes | None:
    """Normalises a member's name as tar would. Returns None if it leads outside the archive."""
    steps = name.split(b"/")
    if len(name) > _LONGEST_NAME or len(steps) > _DEEPEST:
        raise Damaged(f"a name has over {_DEEPEST} folders, or {_LONGEST_NAME:,} bytes")
    if not _ODD_STEPS.isdisjoint(steps):
        if b".." in steps:
            return None
        name = b"/".join(step for step in steps if step not in _ODD_STEPS)
    return (name + b"/").removeprefix(own)[:-1] if own else name
