"""Walks through a tar's samples, and can continue past damage."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recstream._formats.reading import LARGEST_INFLATED_RECORD
from recstream._formats.webdataset.headers import header_at
from recstream._io.source import Content
from recstream._problem import Problem, Unsupported
from recstream._wording import counted, preview

BLOCK = 512
END = bytes(2 * BLOCK)

# Reads start small, in case only one sample is wanted, and grow as long as little is skipped.
_FIRST_READ = 4096
_LARGEST_READ = 1024 * 1024
_LARGE_MEMBER = 32 * 1024
LARGEST_EXTENSION = 1024 * 1024
_MOST_MEMBERS = 100_000
_GOES_ON = "it continues after a block of zeros, at which loaders stop"
_LINK = (
    "is a link, which loaders skip; make the tar again with `tar --dereference --hard-dereference`"
)
_HIDDEN = (
    "is a hidden file, which loaders mistake for a sample; leave such files out (on macOS, set "
    "COPYFILE_DISABLE=1), or drop them with `recstream salvage`"
)
FILES, _LINKS, EXTENSIONS, WITHOUT_DATA = "07\0", "12", "xXLKg", "123456"  # types of member
_PAX_RECORD = re.compile(rb"([0-9]{1,7}) ([^=]+)=")
_FOR_NO_LOADER = re.compile(r"__[^/]*__($|/)")


class File(NamedTuple):
    name: str
    start: int  # of its first header
    offset: int  # of its data
    size: int
    namer: int  # which kind of writer named it; see `header_at`
    data: bytes | None  # if it was wanted


@dataclass(slots=True)
class Sample:
    key: str
    record: int | None  # its number, or None if damage has made that unknown
    start: int
    end: int
    files: dict[str, File]  # by suffix, in lower case


class Damage(NamedTuple):
    """A problem and what it loses. The caller appends the advice or the loss to the problem."""

    problem: Problem
    loss: str


class Fault(Exception):
    def __init__(self, reason: str, is_cut: bool = False, key: str | None = None) -> None:
        self.reason, self.is_cut = reason, is_cut
        # The member's key if its header is intact, or "" if the last member has been seen.
        self.key = key


def nothing(suffix: str) -> bool:
    return False


def everything(suffix: str) -> bool:
    return True


class Walk:
    """One pass over a tar. `size` is None for compressed content, whose length is unknown.

    The walk reads the data of the `wanted` members. With `whole`, the data includes the headers and
    the padding.
    """

    def __init__(
        self,
        content: Content,
        path: str,
        size: int | None,
        wanted: Callable[[str], bool] = nothing,
        *,
        whole: bool = False,
        record: int = 0,
        offset: int = 0,
    ) -> None:
        self.others = 0  # files that belong to no sample
        # The first example of each thing that loaders misread.
        self.misread: dict[str, Problem] = {}
        self.content, self._path, self._size = content, path, size
        self._wanted, self._whole = wanted, whole
        self._record: int | None = record
        self._offset = self._data_at = offset
        self._data = b""
        self._read_size = _FIRST_READ
        self._held = 0  # bytes of the current sample
        self._usual: set[str] = set()  # a sample that has all of these suffixes is complete

    def samples(self) -> Iterator[Sample | Damage]:
        is_after_damage = False
        while True:
            sample = None
            try:
                while found := self._next_file():
                    key, suffix, file = found
                    if sample is None or key != sample.key or suffix in sample.files:
                        if sample:
                            yield from self._ended(sample, not is_after_damage)
                            is_after_damage = False
                        sample, self._held = Sample(key, self._record, file.start, 0, {}), 0
                    elif len(sample.files) == _MOST_MEMBERS:
                        raise Fault(f"a sample has over {_MOST_MEMBERS:,} members", key=key)
                    sample.files[suffix], sample.end = file, self._offset
            except Fault as fault:
                goes_on = sample is not None and fault.key == sample.key
                if sample and not goes_on:
                    yield from self._ended(sample, fault.key is not None and not is_after_damage)
                reason = (fault.is_cut and self.content.fault) or fault.reason
                problem = Problem(reason, self._path, self._record, self._offset)
                if fault.is_cut:
                    loss = "whatever it held from there on is lost"
                    yield Damage(problem, "no sample is lost" if fault.key == "" else loss)
                    return
                has_more = self._find_header(may_be_here=fault.reason is _GOES_ON)
                self._record, is_after_damage = None, True
                passed = counted(self._offset - (problem.offset or 0), "byte")
                yield Damage(problem, f"the samples that overlap the next {passed} are lost")
                if not has_more:
                    return
            else:
                if sample:
                    yield from self._ended(sample, not is_after_damage)
                return

    def _ended(self, sample: Sample, is_whole: bool) -> Iterator[Sample]:
        """Yields the sample, unless it borders on damage and lacks a member that others have."""
        if is_whole or (self._usual and sample.files.keys() >= self._usual):
            if len(self._usual) <= _MOST_MEMBERS:
                self._usual.update(sample.files)
            if self._record is not None:
                self._record += 1
            yield sample

    def _next_file(self) -> tuple[str, str, File] | None:
        """Returns the next member's key, suffix and file, or None at a valid end of the tar."""
        start, stated, heads = self._offset, dict[str, str](), b""
        while True:
            at = self._load(BLOCK)
            if (header := header_at(self._data, at)) is None:
                self._end(self._data[at : at + BLOCK])
                return None
            name, size, kind, namer = header
            if self._whole:
                heads += self._data[at : at + BLOCK]
            if kind in EXTENSIONS:
                if self._offset + size - start > LARGEST_EXTENSION:
                    raise Fault("a member's headers claim over 1 MiB")
                data = self._take(size, None, padded=True)
                heads += data * self._whole
                stated |= extension(kind, data[:size])
                continue
            if stated:
                name, size = stated.get("path", name), int(stated.get("size", size))
            if kind == "S" or "sparse" in stated:
                raise Fault(Unsupported("it has a sparse file; make the tar without --sparse"))
            folder, slash, base = name.rpartition("/")
            stem, dot, suffix = base.partition(".")
            is_skipped = name.startswith("__") and _FOR_NO_LOADER.match(name)
            if kind in FILES and stem and dot and not is_skipped:
                key, suffix, offset = folder + slash + stem, suffix.lower(), self._offset + BLOCK
                if not self._wanted(suffix):
                    self._pass(size, key)
                    return key, suffix, File(name, start, offset, size, namer, None)
                data = self._take(size, key, padded=self._whole)
                return key, suffix, File(name, start, offset, size, namer, heads + data)
            if not is_skipped:
                self._note_other(name, kind, start)
            self._pass(0 if kind in WITHOUT_DATA else size, None)
            start, stated, heads = self._offset, {}, b""

    def _note_other(self, name: str, kind: str, start: int) -> None:
        """Loaders use a hidden file's folder as its key, if the folder's name has no dot."""
        *_, folder, base = f"/{name}".split("/")
        is_hidden, mistake = base.startswith("."), None
        self.others += kind in FILES and not is_hidden
        if kind in _LINKS and "." in base and not is_hidden:
            mistake = _LINK
        elif kind in FILES and is_hidden and folder and "." not in folder:
            mistake = _HIDDEN
        if mistake and mistake not in self.misread:
            self.misread[mistake] = Problem(f"{preview(name)} {mistake}", self._path, None, start)

    def _take(self, stated: int, key: str | None, padded: bool) -> bytes:
        """Reads the data that follows the current header."""
        size = stated + -stated % BLOCK * padded
        start, self._held = self._offset + BLOCK, self._held + size
        if self._size is None and (size if key is None else self._held) > LARGEST_INFLATED_RECORD:
            raise Fault("a sample claims over 2 GiB, the limit in a compressed file", key=key)
        if self._size is not None and start + size > self._size:
            data = b""
        elif size < _LARGE_MEMBER or start + size <= self._data_at + len(self._data):
            at = self._load(BLOCK + size) + BLOCK
            data = self._data[at : at + size]
        else:
            data, self._data = self.content.read_at(start, size), b""
        if len(data) < size:
            raise _cut(stated, key)
        self._pass(stated, key)
        return data

    def _pass(self, size: int, key: str | None) -> None:
        start, end = self._offset, self._offset + BLOCK + size + -size % BLOCK
        if self._size is None:
            self._offset = end - 1
            is_there = self._load(1) < len(self._data)
        else:
            is_there = end <= self._size
        self._offset = end if is_there else start
        if not is_there:
            raise _cut(size, key)

    def _end(self, block: bytes) -> None:
        """Checks the tar's ending. Loaders stop at a block of zeros, or silently at end of file."""
        if block.strip(b"\0"):
            if len(block) == BLOCK:
                raise Fault("a member's header is damaged")
            raise Fault("it is cut short, inside a member's header", True)
        start = self._offset
        while (at := self._load(BLOCK)) < len(self._data):
            if (piece := self._data[at : at + BLOCK]).strip(b"\0"):
                raise Fault(_GOES_ON)
            self._offset += len(piece)
        if self._offset - start < len(END) or self.content.fault:
            reason = "it is cut short: it lacks the zeros that end a tar"
            raise Fault(reason, True, "" if block else None)

    def _find_header(self, may_be_here: bool) -> bool:
        """Moves to the next valid header. Returns False if there is none."""
        if not may_be_here:
            self._offset += BLOCK + self._nested_size()
        while (at := self._load(BLOCK)) + BLOCK <= len(self._data):
            if header_at(self._data, at):
                return True
            self._offset += BLOCK
        return False

    def _nested_size(self) -> int:
        """Returns the size in a damaged header if a nested tar of that size follows, or 0.

        The members of a nested tar must be skipped, since they are not samples.
        """
        at = self._load(2 * BLOCK)
        claimed = re.fullmatch(rb"([0-7]{11})[\0 ]", self._data[at + 124 : at + 136])
        if not claimed or self._size is None or not header_at(self._data, at + BLOCK):
            return 0
        size = int(claimed[1], 8) // BLOCK * BLOCK
        return size if self.content.read_at(self._offset + size, BLOCK) == END[:BLOCK] else 0

    def _load(self, size: int) -> int:
        """Loads up to `size` bytes at the current offset, and returns their start in `_data`."""
        beyond = self._offset - self._data_at - len(self._data)
        if beyond + size > 0:
            is_near = beyond < _LARGE_MEMBER and self._data
            self._read_size = min(4 * self._read_size, _LARGEST_READ) if is_near else _FIRST_READ
            self._data = self.content.read_at(self._offset, max(size, self._read_size))
            self._data_at = self._offset
        return self._offset - self._data_at


def _cut(size: int, key: str | None) -> Fault:
    return Fault(f"it is cut short, inside a member of {counted(size, 'byte')}", True, key)


def extension(kind: str, data: bytes) -> dict[str, str]:
    """Parses a GNU or PAX header for the attributes of the next member that matter here."""
    if kind in "LK":
        what = "path" if kind == "L" else "linkpath"
        return {what: data.partition(b"\0")[0].decode(errors="backslashreplace")}
    stated, at = {}, 0
    while kind in "xX" and at < len(data) and data[at]:
        match = _PAX_RECORD.match(data, at)
        if not match or not match.end() < (end := at + int(match[1])) <= len(data):
            raise Fault("a member's PAX header is damaged")
        key, value, at = match[2], data[match.end() : end - 1], end
        if key == b"size" and not (value.isdigit() and len(value) < 19):
            raise Fault("a member's PAX header is damaged")
        if key in (b"path", b"linkpath", b"size"):
            stated[key.decode()] = value.decode(errors="backslashreplace")
        elif key.startswith(b"GNU.sparse."):
            stated["sparse"] = ""
    return stated
