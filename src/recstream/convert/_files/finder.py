"""Finds the image files that an annotation file names."""

from __future__ import annotations

import os
import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from recstream.convert._files.scan import Scan, Tally
from recstream.convert._running.errors import SourceError
from recstream.errors import _preview, _printable

UNMENTIONED = "images that nothing mentions"

_MOST_PARTS = 32
_SEPARATORS = re.compile(r"[/\\]+")


class Finder:
    """Names are often from another machine: with backslashes, another letter case or spelling of
    accents, or leading folders that are not under `root`. No name leads outside `root`.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(os.path.expanduser(root)).absolute()
        self._scan = Scan(self.root)
        names = self._scan.names
        # Sorted hashes stand in for a dict, which would cost ten times as much.
        hashes = np.fromiter((hash(_folded(_text(name))) for name in names), np.int64)
        order = np.argsort(hashes)
        self._hashes, self._order = hashes[order].data, order.data
        self._prefixes: dict[str, int] = {}  # leading folders that were left off, numbered from 1
        self._mentions = array("i", [0]) * len(names)  # the prefix of each file's first, or 0
        self._is_any_found = False
        self._first_missing: str | None = None

    def find(self, name: str) -> tuple[str, str | None]:
        """The file's name under `root`, and None. Or else `name`, and why it is a bad input."""
        parts = [part for part in _SEPARATORS.split(name) if part not in ("", ".")]
        for start in range(max(0, len(parts) - _MOST_PARTS), len(parts)):
            tail = "/".join(parts[start:])
            number = self._listed(tail, name)
            if number is not None:
                return self._claim(number, "/".join(parts[:start]), name)
            if found := self._unlisted(tail):
                self._is_any_found = True
                return found, None
        if self._first_missing is None:
            self._first_missing = name
        shown = name if len(name) < 300 else _preview(name)
        return _native(_printable(name)), f"the image '{shown}' is not in the folder of the images"

    def check(self, source: Path) -> None:
        """Raises if no name was found, which shows a wrong folder rather than bad inputs."""
        if self._is_any_found or self._first_missing is None:
            return
        names, missing = self._scan.names, self._first_missing
        wanted = _folded(_SEPARATORS.split(missing)[-1])
        paths = (Path(os.fsdecode(name)) for name in names)
        if deeper := next((path for path in paths if _folded(path.name) == wanted), None):
            hint = f"Did you mean the folder {self.root / deeper.parent}?"
        else:
            hint = f"It has others, such as {names.text(0)}" if names else "It has no images"
        raise SourceError(
            f"none of the images that {source.name} names, such as {missing[:300]}, is in "
            f"{self.root}. {hint}"
        )

    def ignored(self) -> dict[str, Tally]:
        """The images that `find` was never asked for. For one call, after the last `find`."""
        self._scan.ignore(UNMENTIONED, self._unmentioned())
        return {reason: t for reason, t in self._scan.ignored.items() if reason == UNMENTIONED}

    def _unmentioned(self) -> Iterator[bytes]:
        return (self._scan.names[n] for n, seen in enumerate(self._mentions) if not seen)

    def _listed(self, name: str, verbatim: str) -> int | None:
        """Its number in the scan. Of files that are spelled alike, it takes only an exact match."""
        folded, alike = _folded(name), {}
        key = hash(folded)
        at = bisect_left(self._hashes, key)
        while at < len(self._hashes) and self._hashes[at] == key:
            text = _text(self._scan.names[self._order[at]])
            if text == name or _folded(text) == folded:
                alike[text] = self._order[at]
            at += 1
        return alike.popitem()[1] if len(alike) == 1 else alike.get(verbatim, alike.get(name))

    def _unlisted(self, name: str) -> str | None:
        """A file may be an image though it is not named as one."""
        name = _native(name)
        inside = ".." not in name.split("/") and not os.path.splitdrive(name)[0]
        return name if inside and os.path.isfile(os.path.join(self.root, name)) else None

    def _claim(self, number: int, left_off: str, name: str) -> tuple[str, str | None]:
        """train/1.jpg and val/1.jpg are two images, so 1.jpg cannot stand for both."""
        self._is_any_found = True
        file = self._scan.names.text(number)
        prefix = self._prefixes.setdefault(_folded(left_off), len(self._prefixes) + 1)
        self._mentions[number] = self._mentions[number] or prefix
        if self._mentions[number] == prefix:
            return file, None
        return file, (
            f"{file} could be the image '{name}', or one of that name in another folder, which is "
            "listed earlier; give the folder that holds both"
        )


def _text(name: bytes) -> str:
    """Annotation files are UTF-8, whatever the locale says of file names."""
    return name.decode("utf-8", "surrogateescape")


def _native(name: str) -> str:
    return os.fsdecode(name.encode("utf-8", "backslashreplace"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
