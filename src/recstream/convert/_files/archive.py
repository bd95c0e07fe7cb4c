"""A tar or a zip whose files are read where they lie. Nothing is ever written under their names."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from recstream._failures import BadValue
from recstream._formats import archives
from recstream._formats.archives import Damaged, Entry, Sort, Zipped
from recstream._formats.containers import kind_of
from recstream._images.files import read_range
from recstream._images.job import Job
from recstream._images.packed import PackedFile
from recstream._message import Changed
from recstream.convert._files.listing import Index, Names
from recstream.errors import SourceError, UsageError

Scratch = Callable[[], IO[bytes]]

OUTSIDE = "in the archive under names that lead outside it"
NO_FILES = "links and devices in the archive"
LARGEST_MEMBER = 2**31 - 1

_DEEPEST = 64  # folders
_LONGEST_NAME = 4096
_MOST_NESTED = 2  # tars in a tar
_MOST_HOPS = 8
_USUAL_ZIP_HEADER = 256  # bytes, with the name
_PIECE = 1 << 20
_LARGEST_HELD = 16 << 20


class Archive:
    """Its files are numbered. A tar inside it is a folder, named without the suffix.

    Folders' names end with a slash, and the top one is empty. With `is_a_folder` the archive is
    itself one, so its names lose a first step that only repeats its own.
    """

    def __init__(self, path: Path, scratch: Scratch, is_a_folder: bool = False) -> None:
        self.path = path
        self.names = Names()
        self.sizes = array("q")
        self.files: dict[bytes, array[int]] = {b"": array("i")}  # directly in each folder
        self.folders: dict[bytes, list[bytes]] = {b"": []}  # likewise, by their last step
        self.passed_over: list[tuple[str, bytes]] = []  # why, and the name
        self._path, self._scratch = os.fsencode(path), scratch
        self._offsets = array("q")
        self._zipped = array("q")  # in a zip, the three numbers of each file's `Zipped`
        self._links: list[tuple[bytes, bytes]] = []
        start, self._stamp = read_range(self._path, 0, 512)
        self._is_zip = archives.is_zip(start) and not archives.is_tar(start)
        decompressor = None if archives.is_tar(start) else archives.decompressor(start)
        self._stream = decompressor and _Stream(lambda: decompressor(str(path)))
        self._aside: _Aside | None = None
        own = os.fsencode(path.stem) + b"/" if is_a_folder else b""
        with self._reading(), decompressor(str(path)) if decompressor else path.open("rb") as file:
            self._list(file, own)
        self._range(0, 0)
        self._resolve_links()
        self._drop_replaced()

    @property
    def is_one_pass(self) -> bool:
        """Whether reaching a file means decompressing all that lie before it."""
        return self._stream is not None

    def find(self, name: bytes) -> int | None:
        """Of several with one name it is the last, as when they are unpacked."""
        return max(self._index.find(name), default=None)

    def place(self, number: int) -> int:
        return self._offsets[number]

    def is_in_the_stream(self, number: int) -> bool:
        return self.is_one_pass and not (self._aside and self._aside.has(number))

    def read(self, number: int) -> bytes:
        """Any thread may. Raises `BadValue`."""
        offset, size = self._offsets[number], self.sizes[number]
        if self._stream:
            if self._aside and self._aside.has(number):
                return self._aside.read(number, size)
            with self._reading():
                data = self._stream.read(offset, size)
            self._range(0, 0)
            return data
        if not self._is_zip or self._zipped[3 * number + 1] < 0:
            return self._range(offset, size)
        zipped = Zipped(*self._zipped[3 * number : 3 * number + 3])
        data = self._range(offset, _USUAL_ZIP_HEADER + zipped.size)
        start = archives.zip_header_size(data)
        if start > _USUAL_ZIP_HEADER:
            data, start = self._range(offset + start, zipped.size), 0
        try:
            return archives.unzipped(data[start : start + zipped.size], zipped, size)
        except Damaged as damage:
            raise BadValue(str(damage)) from None

    def copy_of(self, number: int) -> IO[bytes]:
        """A temporary file with that content, for one that is too large to hold."""
        copy, offset, size = self._scratch(), self._offsets[number], self.sizes[number]
        with self._reading():
            if self._is_zip and self._zipped[3 * number + 1] >= 0:
                archives.unzip(self.path, offset, copy)
            else:
                read = self._stream.read if self._stream else self._range
                for done in range(0, size, _PIECE):
                    copy.write(read(offset + done, min(_PIECE, size - done)))
        self._range(0, 0)
        copy.seek(0)
        return copy

    def set_aside(self, numbers: Iterable[int]) -> None:
        """Makes those files quick to read in any order. A compressed tar's are copied."""
        if not self._stream:
            return
        self._aside = self._aside or _Aside(self._scratch(), len(self.names))
        for number in sorted(filter(self.is_in_the_stream, numbers), key=self.place):
            if self.sizes[number] <= LARGEST_MEMBER and self.is_in_the_stream(number):
                self._aside.add(number, self.read(number))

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
            if not archives.is_damage(error):
                raise
            self._range(0, 0)
            cure = "" if isinstance(error, Damaged) else "; download or copy it again"
            raise SourceError(f"{self.path} cannot be read: {error}{cure}") from error

    def _list(self, file: IO[bytes], own: bytes) -> None:
        start = file.read(512)
        if archives.is_tar(start):
            self._add_all(file, archives.tar_entries(file), b"", own, 0)
            while self._stream and file.read(_PIECE):  # for the checksum at its end
                pass
        elif self._is_zip:
            self._add_all(file, archives.zip_entries(file), b"", own, 0)
        else:
            what = f", but {kind}" if (kind := kind_of(start)) else ""
            raise UsageError(
                f"{self.path} is no folder, tar or zip{what}. A tar may be compressed with gzip, "
                "bzip2 or xz"
            )

    def _add_all(
        self, file: IO[bytes], entries: Iterator[Entry], within: bytes, own: bytes, depth: int
    ) -> None:
        for entry in entries:
            if (name := _inside(entry.name, own)) is None:
                self.passed_over.append((OUTSIDE, within + entry.name[:_LONGEST_NAME]))
            elif entry.sort is Sort.FOLDER:
                self._folder(within + name + b"/" if name else within)
            elif entry.sort is Sort.HARD_LINK and (target := _inside(entry.target, own)):
                self._links.append((within + name, within + target))
            elif entry.sort is Sort.SYMBOLIC_LINK and not entry.target.startswith(b"/"):
                beside = posixpath.join(within + posixpath.dirname(name), entry.target)
                self._links.append((within + name, posixpath.normpath(beside)))
            elif entry.sort is not Sort.FILE or not name:
                self.passed_over.append((NO_FILES, within + name))
            elif depth < _MOST_NESTED and (start := _start_of_a_tar(file, name, entry)):
                folder = within + name[:-4] + b"/"
                self._folder(folder)
                inner = archives.tar_entries(file, start, start + entry.size)
                self._add_all(file, inner, folder, posixpath.basename(name[:-4]) + b"/", depth + 1)
            else:
                if entry.zipped:
                    self._require_readable(entry.zipped, name)
                if self._is_zip:
                    self._zipped.extend(entry.zipped or (0, -1, 0))
                self._add(within + name, entry.offset, entry.size)

    def _require_readable(self, zipped: Zipped, name: bytes) -> None:
        if zipped.method not in (archives.STORED, archives.DEFLATED):
            how = "encrypted" if zipped.method < 0 else "compressed in another way than deflate"
            raise Damaged(f"{os.fsdecode(name)} is {how}; unpack the zip, or pack it again")

    def _add(self, name: bytes, offset: int, size: int) -> None:
        folder = name[: name.rfind(b"/") + 1]
        if folder not in self.files:
            self._folder(folder)
        self.files[folder].append(len(self.names))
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
        """A link to a file of the archive is that file. Any other is never followed."""
        targets, found = dict(self._links), []
        for name, target in targets.items():
            for _ in range(_MOST_HOPS):
                target = targets.get(target, target)
            if (number := self.find(target)) is None:
                self.passed_over.append((NO_FILES, name))
            else:
                found.append((name, number))
        for name, number in found:
            self._add(name, self._offsets[number], self.sizes[number])
            self._zipped.extend(self._zipped[3 * number : 3 * number + 3])
        if found:
            del self._index
        self._links.clear()

    def _drop_replaced(self) -> None:
        replaced = [n for n in self._index.doubled() if self.find(self.names[n]) != n]
        for folder in {
            name[: name.rfind(b"/") + 1] for name in map(self.names.__getitem__, replaced)
        }:
            numbers = np.asarray(self.files[folder])
            self.files[folder] = array("i", numbers[~np.isin(numbers, replaced)].tolist())

    @cached_property
    def _index(self) -> Index[bytes]:
        return Index(self.names, bytes)


class Member(PackedFile):
    """A file in an archive. It has what converters use of a `Path`, and is read only once."""

    __slots__ = ("_archive", "_number", "_path", "held")

    def __init__(self, archive: Archive, name: bytes, path: str) -> None:
        self._archive, self._number, self._path = archive, archive.find(name), path
        self.held = b""

    def __fspath__(self) -> str:
        return self._path

    __str__ = __fspath__

    @property
    def name(self) -> str:
        return os.path.basename(self._path)

    @property
    def suffix(self) -> str:
        return os.path.splitext(self._path)[1]

    @property
    def parent(self) -> Path:
        return Path(self._path).parent

    @property
    def size(self) -> int:
        if self._number is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self._path)
        return self._archive.sizes[self._number]

    def is_file(self) -> bool:
        return self._number is not None

    def load_if_streamed(self) -> None:
        """For the thread that goes through a compressed tar's files in their order."""
        number = self._number
        if number is not None and self._archive.is_in_the_stream(number):
            self.held = self._archive.read(number) if self.size <= LARGEST_MEMBER else b""

    def read(self, job: Job, is_image: bool) -> bytes:
        if (size := self.size) > LARGEST_MEMBER:
            raise BadValue(f"the file has {size:,} bytes, over the limit of 2 GiB; cut it up")
        job.hold(size)
        if not self.held:
            assert self._number is not None
            self.held = self._archive.read(self._number)
        return self.held

    def read_bytes(self) -> bytes:
        try:
            return self.read(Job(), False)
        except BadValue as problem:
            raise OSError(errno.EBADMSG, problem.reason, self._path) from None

    def open(self, mode: str = "rb") -> IO[bytes]:
        if self.size <= _LARGEST_HELD or self._number is None:
            return io.BytesIO(self.read_bytes())
        return self._archive.copy_of(self._number)


class _Stream:
    """A compressed tar. Going back starts it again."""

    def __init__(self, open_: Callable[[], IO[bytes]]) -> None:
        self._lock = threading.Lock()
        self._file = open_()
        self._last = -1, b""  # since links to a file come right after it
        weakref.finalize(self, self._file.close)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            if offset != self._last[0]:
                self._last = -1, b""
                self._file.seek(offset)
                self._last = offset, self._file.read(size)
            return self._last[1]


class _Aside:
    def __init__(self, file: IO[bytes], count: int) -> None:
        self._lock = threading.Lock()
        self._file = file
        self._offsets = array("q", [-1]) * count
        weakref.finalize(self, file.close)

    def has(self, number: int) -> bool:
        return self._offsets[number] >= 0

    def add(self, number: int, data: bytes) -> None:
        with self._lock:
            self._offsets[number] = self._file.seek(0, os.SEEK_END)
            self._file.write(data)

    def read(self, number: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(self._offsets[number])
            return self._file.read(size)


def _inside(name: bytes, own: bytes) -> bytes | None:
    """The name from the top, as tar would unpack it. None if it would lead elsewhere."""
    if name.startswith((b".", b"/")) or b"/." in name or b"//" in name or name.endswith(b"/"):
        steps = [step for step in name.split(b"/") if step not in (b"", b".")]
        if b".." in steps:
            return None
        name = b"/".join(steps)
    if len(name) > _LONGEST_NAME or name.count(b"/") > _DEEPEST:
        raise Damaged(f"a name has over {_DEEPEST} folders, or {_LONGEST_NAME:,} bytes")
    return (name + b"/").removeprefix(own)[:-1] if own else name


def _start_of_a_tar(file: IO[bytes], name: bytes, entry: Entry) -> int | None:
    """Where that member starts, if it is a tar that can be read in place."""
    if not archives.PLAIN_TAR_NAME.search(name) or posixpath.basename(name).startswith(b"."):
        return None
    if entry.zipped is None:
        return entry.offset
    file.seek(entry.offset)
    start = entry.offset + archives.zip_header_size(file.read(30))
    return start if entry.zipped.method == archives.STORED else None
