"""Finds the image files that an annotation file names."""

from __future__ import annotations

import os
import re
from array import array
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path

from recstream._wording import preview, printable
from recstream.convert._files.explorer import Document
from recstream.convert._files.matching import file_key
from recstream.convert._files.names import Index
from recstream.convert._files.scan import Scan
from recstream.convert._report import Tally, some
from recstream.errors import SourceError

_UNMENTIONED = "images that nothing mentions"

_MISSING = "is not in the folder of the images"
_GUESS = _MISSING + "; {} is not used instead, since other names match with more of their folders"
_TAKEN = (
    "could be the file {}, but so could an image in another folder, which is listed earlier; give "
    "the folder that holds both"
)
_MOST_STEPS = 32
_SEPARATORS = re.compile(r"[/\\]+")


class Finder:
    """Matches the image names in an annotation file to the files under `root`.

    The names often come from another machine. They may have backslashes, a different letter case or
    encoding of accents, no suffix, or leading folders that are not under `root`. No name can lead
    outside `root`.
    """

    def __init__(self, scan: Scan) -> None:
        self.tree, self.root = scan.tree, scan.root
        self._scan = scan
        self._by_name = Index(scan.names, file_key)
        self._prefixes: dict[str, int] = {}  # leading folders that were left off, numbered from 1
        self._spellings = [""]  # each prefix as it was first spelled
        self._depths: dict[int, int] = {}  # by prefix, the maximum path components left in a name
        self._doubted: set[int] = set()
        self._mentions = array("i", [0]) * len(self._scan.names)  # each file's first prefix, or 0
        self._unlisted_mentions: dict[str, int] = {}
        self._first_missing: str | None = None

    def find(self, name: str) -> tuple[str, str | None]:
        """Returns (the file's name under `root`, None), or (`name`, why it is a bad input)."""
        files, left_off = self._meant(name)
        if len(files) == 1:
            return self._claim(*files.popitem(), left_off, name)
        if files:
            return _bad(name, f"could be any of {some(sorted(files))}; give its suffix")
        if self._first_missing is None:
            self._first_missing = name
        return _bad(name, _MISSING)

    def number_of(self, name: str) -> int | None:
        """Returns the scan index of the one file that `name` matches, without recording a use."""
        files, _ = self._meant(name)
        return files.popitem()[1] if len(files) == 1 else None

    def settle(self, source: Document, files: Iterable[bytes] = ()) -> dict[int, str]:
        """Withdraws doubtful matches. Call it after `find` has seen every name.

        For example, if the name cat/2.jpg matches with its folder, then the file 1.jpg is not a
        match for the name dog/1.jpg, in whichever order the names were looked up. From now on,
        `find` rejects such names too.

        Returns the problem of each of `files` that is now a bad input, by its index.
        """
        self._check(source)
        deepest = max(self._depths.values(), default=0)
        self._doubted = {
            prefix
            for prefix, depth in self._depths.items()
            if depth < deepest and self._spellings[prefix]
        }
        problems = {}
        for index, file in enumerate(files if self._doubted else ()):
            number = self._listed(_text(file), _text(file))
            if (prefix := self._first_prefix(os.fsdecode(file), number)) in self._doubted:
                name = f"{self._spellings[prefix]}/{_text(file)}"
                problems[index] = _bad(name, _GUESS.format(_text(file)))[1]
        return problems

    @property
    def has_doubts(self) -> bool:
        """Whether `settle` withdrew any match."""
        return bool(self._doubted)

    def notes(self) -> list[str]:
        """Returns notes for the report. Call it after `settle`."""
        trusted = (self._spellings[p] for p in self._depths if p not in self._doubted)
        if not (folders := [printable(folder[-200:]) + "/" for folder in trusted if folder]):
            return []
        root = printable(self.root.name)
        return [f"folders left off the images' names, to find them in {root}: {some(folders)}"]

    def _check(self, source: Document) -> None:
        """Raises if no name was found, which suggests a wrong folder rather than bad inputs."""
        if self._depths or self._first_missing is None:
            return
        names, missing = self._scan.names, self._first_missing
        wanted = file_key(_SEPARATORS.split(missing)[-1])
        paths = (Path(os.fsdecode(name)) for name in names)
        alike = (path for path in paths if wanted in (file_key(path.name), file_key(path.stem)))
        if deeper := next(alike, None):
            hint = f"Did you mean the folder {self.root / deeper.parent}?"
        else:
            hint = f"It has others, such as {names.text(0)}" if names else "It has no images"
        raise SourceError(
            f"none of the images that {source.name} names, such as {missing[:300]}, is in "
            f"{self.root}. {hint}"
        )

    def set_aside(self) -> None:
        """Prepares all images for a source that reads them in its own order."""
        self.tree.set_aside(self._scan.names)

    def ignored(self) -> dict[str, Tally]:
        """Returns the images that `find` never matched. Call it once, after the last `find`."""
        names = self._scan.names
        self._scan.ignore(_UNMENTIONED, (names[n] for n, by in enumerate(self._mentions) if not by))
        return {reason: t for reason, t in self._scan.ignored.items() if reason == _UNMENTIONED}

    def _meant(self, name: str) -> tuple[dict[str, int | None], str]:
        """Returns the `_files` of the longest matching tail of `name`, and the folders omitted."""
        steps = [step for step in _SEPARATORS.split(name) if step not in ("", ".")]
        for start in range(max(0, len(steps) - _MOST_STEPS), len(steps)):
            if files := self._files("/".join(steps[start:]), name):
                return files, "/".join(steps[:start])
        return {}, ""

    def _files(self, name: str, verbatim: str) -> dict[str, int | None]:
        """Returns the files that `name` may mean, each with its scan index if it has one."""
        if (number := self._listed(name, verbatim)) is not None:
            return {self._scan.names.text(number): number}
        if file := self._unlisted(name):
            return {file: None}
        return {self._scan.names.text(n): n for n in self._by_stem.find(file_key(name))}

    @cached_property
    def _by_stem(self) -> Index:
        return Index(self._scan.names, partial(file_key, suffix=False))

    def _listed(self, name: str, verbatim: str) -> int | None:
        """Returns the name's scan index.

        If several files are spelled alike, it must match exactly.
        """
        alike = {_text(self._scan.names[n]): n for n in self._by_name.find(file_key(name))}
        return alike.popitem()[1] if len(alike) == 1 else alike.get(verbatim, alike.get(name))

    def _unlisted(self, name: str) -> str | None:
        """Looks for a file that the scan left out, since an image need not have an image suffix."""
        name = _native(name)
        inside = ".." not in name.split("/") and not os.path.splitdrive(name)[0]
        if not inside:
            return None
        file = self.tree.file(os.fsencode(name))
        return name if (os.path.isfile(file) if isinstance(file, str) else file.is_file()) else None

    def _first_prefix(self, file: str, number: int | None) -> int:
        return self._unlisted_mentions.get(file, 0) if number is None else self._mentions[number]

    def _claim(
        self, file: str, number: int | None, left_off: str, name: str
    ) -> tuple[str, str | None]:
        """Records a match. The file 1.jpg cannot stand for both train/1.jpg and val/1.jpg."""
        prefix = self._prefixes.setdefault(file_key(left_off), len(self._spellings))
        if prefix == len(self._spellings):
            self._spellings.append(left_off)
        if prefix in self._doubted:
            return _bad(name, _GUESS.format(file))
        if self._first_prefix(file, number) not in (0, prefix):
            return _bad(name, _TAKEN.format(file))
        if number is None:
            self._unlisted_mentions[file] = prefix
        else:
            self._mentions[number] = prefix
        self._depths[prefix] = max(self._depths.get(prefix, 0), file.count("/") + 1)
        return file, None


def _bad(name: str, problem: str) -> tuple[str, str]:
    shown = name if len(name) < 300 else preview(name)
    return _native(printable(name)), f"the image '{shown}' {problem}"


def _text(name: bytes) -> str:
    """Decodes a name as UTF-8, the encoding of annotation files, whatever the locale is."""
    return name.decode("utf-8", "surrogateescape")


def _native(name: str) -> str:
    return os.fsdecode(name.encode("utf-8", "backslashreplace"))
