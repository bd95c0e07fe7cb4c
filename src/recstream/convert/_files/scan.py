"""Finds the files of one kind under a folder, and counts what it passes over."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from recstream._message import joined
from recstream._wording import counted
from recstream.convert._files.listing import Names, Sorter
from recstream.convert._files.paths import below
from recstream.convert._report import EXAMPLES, Tally, some
from recstream.errors import SourceError

# The suffix says only that a file is meant as an image; its content says which kind. Kinds that
# may have no decoder are here too, so that they are rejected by name and not passed over.
IMAGE_SUFFIX = (
    r"\.(?:jpe?g|jpe|jfif|mpo|a?png|gif|bmp|webp|tiff?|p[bgpn]m|tga|jp2|j2k|avif|hei[cf]|jxl)"
)
_CLUTTER = re.compile(
    rb"\..*|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN|System Volume Information|lost\+found"
    rb"|Thumbs\.db|desktop\.ini|_.+\.(?:partial|index)",
    re.IGNORECASE | re.DOTALL,
)

_HIDDEN = "hidden or system"
_LOOPS = "links to an enclosing folder"

_Identity = tuple[int, int] | bytes


@dataclass(frozen=True)
class Kind:
    """The files that a scan lists."""

    pattern: re.Pattern[bytes]  # is found in their names
    title: str
    others: str  # why the rest is ignored


_IMAGES = Kind(
    re.compile(IMAGE_SUFFIX.encode() + rb"\Z", re.IGNORECASE),
    "images (.jpg, .png, ...)",
    "not named as images",
)
_XML = Kind(re.compile(rb"\.xml\Z", re.IGNORECASE), "XML files", "not named as XML")


@dataclass(frozen=True)
class Subfolder:
    """One folder directly inside the source."""

    name: str
    images: range  # its run in `Scan.names`, at any depth
    nested: int  # how many of those lie in folders of their own
    has_other_files: bool


class Scan:
    """Everything under `root`, in an order that does not depend on the file system.

    Links are followed. `names` starts with the `loose` images, which lie directly in `root`.

    With `xml` it lists XML files in place of images. With `mixed`, files of the other of those two
    kinds are expected, and are not counted as ignored. With `kind` it lists files of that.
    """

    def __init__(
        self, root: Path, *, xml: bool = False, mixed: bool = False, kind: Kind | None = None
    ) -> None:
        self.root = root
        self.names = Names()
        self.ignored: dict[str, Tally] = {}
        self.folders: list[Subfolder] = []
        self._other_files = self._companions = 0
        self._kind, other = (kind or _XML, _IMAGES) if kind or xml else (_IMAGES, _XML)
        self._expected = other.pattern if mixed else None

        real = root.resolve()
        enclosing = frozenset(map(_identity, (real, *real.parents)))
        children = self._list(b"", enclosing)
        self.loose = range(len(self.names))
        for child, identity in children:
            start, other_files = len(self.names), self._other_files
            direct = self._descend(child, enclosing | {identity})
            images = range(start, len(self.names))
            name = os.fsdecode(child[:-1])
            self.folders.append(
                Subfolder(name, images, len(images) - direct, self._other_files > other_files)
            )
        self.nested = sum(folder.nested for folder in self.folders)

    def path(self, index: int) -> str:
        return below(self.root, self.names.text(index))

    def ignore(self, reason: str, paths: Iterable[bytes]) -> None:
        for path in paths:
            tally = self.ignored.setdefault(reason, Tally())
            tally.count += 1
            tally.examples = sorted([*tally.examples, os.fsdecode(path)])[:EXAMPLES]

    def nothing_found(self, advice: str = "") -> SourceError:
        """Says where it looked and what it saw."""
        seen = [
            f"{tally.count:,} {reason} ({', '.join(tally.examples)})"
            for reason, tally in sorted(self.ignored.items())
        ]
        if folders := [folder.name for folder in self.folders]:
            seen.insert(0, f"{counted(len(folders), 'folder')} ({some(folders)})")
        if self._companions:
            seen.append(counted(self._companions, "image" if self._kind is _XML else "XML file"))
        found = f"Saw only {'; '.join(seen)}" if seen else "It is empty"
        sentences = f"no {self._kind.title} in {self.root}, at any depth", found, advice
        return SourceError(joined(". ", filter(None, sentences)))

    def _descend(self, folder: bytes, enclosing: frozenset[_Identity]) -> int:
        """Lists `folder` at every depth, and returns how many images lie directly in it."""
        start = len(self.names)
        children = self._list(folder, enclosing)
        direct = len(self.names) - start
        pending = [(child, enclosing | {identity}) for child, identity in reversed(children)]
        while pending:
            folder, enclosing = pending.pop()
            children = self._list(folder, enclosing)
            pending += ((child, enclosing | {identity}) for child, identity in reversed(children))
        return direct

    def _list(
        self, folder: bytes, enclosing: frozenset[_Identity]
    ) -> list[tuple[bytes, _Identity]]:
        """Adds the images directly in `folder`, and returns the folders to enter next."""
        images, children = Sorter(), []
        with os.scandir(os.fsencode(below(self.root, os.fsdecode(folder)))) as entries:
            for entry in entries:
                name = entry.name
                if _CLUTTER.fullmatch(name):
                    self.ignore(_HIDDEN, [folder + name])
                elif entry.is_dir():
                    identity = _identity(entry.path)
                    if identity in enclosing:
                        self.ignore(_LOOPS, [folder + name])
                    else:
                        children.append((folder + name + b"/", identity))
                elif self._kind.pattern.search(name) and (entry.is_file() or _dangles(entry)):
                    images.add(name)
                elif b"." not in name and _dangles(entry):
                    # Most likely a folder on a disk that is not mounted. Going on without it
                    # would lose its images, and could renumber the classes.
                    link, target = os.fsdecode(entry.path), os.fsdecode(os.readlink(entry))
                    raise SourceError(f"{link} is a link to {target}, which does not exist")
                elif self._expected and self._expected.search(name):
                    self._companions += 1
                else:
                    self._other_files += 1
                    self.ignore(self._kind.others, [folder + name])
        self.names.extend(folder, images)
        return sorted(children)


def _identity(folder: Path | bytes) -> _Identity:
    """The same for every path to one folder. Some network drives give all files the inode 0."""
    status = os.stat(folder)
    if not status.st_ino:
        return os.fsencode(os.path.realpath(folder))
    return status.st_dev, status.st_ino


def _dangles(entry: os.DirEntry[bytes]) -> bool:
    return entry.is_symlink() and not os.path.exists(entry)
