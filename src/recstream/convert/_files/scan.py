"""Finds the files of one kind under a folder, and counts the files that it ignores."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from recstream._formats.archives.base import ARCHIVE_NAME
from recstream._message import joined
from recstream._wording import counted
from recstream.convert._files.explorer import CLUTTER, Identity, Is, Tree, identity_of
from recstream.convert._files.listing import Sorter
from recstream.convert._files.matching import IMAGE_SUFFIX
from recstream.convert._files.names import Names
from recstream.convert._files.paths import below
from recstream.convert._report import EXAMPLES, Tally, some
from recstream.errors import SourceError

_ARCHIVES = "named as archives, not read"
_HIDDEN = "hidden or system"
_LOOPS = "links to an enclosing folder"
_MOST_SUFFIXES = 1000


@dataclass(frozen=True)
class Kind:
    """The files that a scan lists."""

    pattern: re.Pattern[bytes]  # searched for in each file name
    title: str
    others: str  # the reason that is reported for ignoring other files
    one: str = "file"


IMAGES = Kind(
    re.compile(IMAGE_SUFFIX.encode() + rb"\Z", re.IGNORECASE),
    "images (.jpg, .png, ...)",
    "not named as images",
    "image",
)
XML = Kind(re.compile(rb"\.xml\Z", re.IGNORECASE), "XML files", "not named as XML", "XML file")


@dataclass(frozen=True)
class Subfolder:
    """One folder directly inside the source."""

    name: str
    images: range  # its range in `Scan.names`, including all subfolders
    nested: int  # how many of those images are in subfolders
    has_other_files: bool


class Scan:
    """Lists the images in `tree`, in an order that does not depend on the file system.

    Links are followed. `names` starts with the `loose` images, which are directly in `root`.

    Pass `kind` to list another kind of file instead of images. Files of the kind `beside` are
    expected, and are not counted as ignored.
    """

    def __init__(self, tree: Tree, kind: Kind = IMAGES, beside: Kind | None = None) -> None:
        self.tree, self.root = tree, tree.path
        self.names = Names()
        self.ignored: dict[str, Tally] = {}
        self.folders: list[Subfolder] = []
        self.suffixes: Counter[bytes] = Counter()  # of the other files, in lower case
        self._other_files = self._companions = 0
        self._kind, self._beside = kind, beside

        real = self.root.resolve()
        enclosing = frozenset(map(identity_of, () if tree.archive else (real, *real.parents)))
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
        for reason, member in tree.passed_over():
            self.ignore(reason, [member])

    def path(self, index: int) -> str:
        return below(self.root, self.names.text(index))

    def ignore(self, reason: str, paths: Iterable[bytes]) -> None:
        for path in paths:
            tally = self.ignored.setdefault(reason, Tally())
            tally.count += 1
            tally.examples = sorted([*tally.examples, os.fsdecode(path)])[:EXAMPLES]

    def nothing_found(self, advice: str = "") -> SourceError:
        """Returns an error that says where the scan looked and what it found instead."""
        seen = [
            f"{tally.count:,} {reason} ({', '.join(tally.examples)})"
            for reason, tally in sorted(self.ignored.items())
        ]
        if folders := [folder.name for folder in self.folders]:
            seen.insert(0, f"{counted(len(folders), 'folder')} ({some(folders)})")
        if self._beside and self._companions:
            seen.append(counted(self._companions, self._beside.one))
        found = f"Saw only {'; '.join(seen)}" if seen else "It is empty"
        sentences = f"no {self._kind.title} in {self.root}, at any depth", found, advice
        return SourceError(joined(". ", filter(None, sentences)))

    def _descend(self, folder: bytes, enclosing: frozenset[Identity]) -> int:
        """Lists `folder` at every depth, and returns the number of images directly in it."""
        start = len(self.names)
        children = self._list(folder, enclosing)
        direct = len(self.names) - start
        pending = [(child, enclosing | {identity}) for child, identity in reversed(children)]
        while pending:
            folder, enclosing = pending.pop()
            children = self._list(folder, enclosing)
            pending += ((child, enclosing | {identity}) for child, identity in reversed(children))
        return direct

    def _list(self, folder: bytes, enclosing: frozenset[Identity]) -> list[tuple[bytes, Identity]]:
        """Adds the images directly in `folder`, and returns the folders to enter next."""
        images, children = Sorter(), []
        for name, what in self.tree.entries(folder):
            if CLUTTER.fullmatch(name):
                self.ignore(_HIDDEN, [folder + name])
            elif what is Is.FOLDER:
                if (identity := self.tree.identity(child := folder + name + b"/")) in enclosing:
                    self.ignore(_LOOPS, [folder + name])
                else:
                    children.append((child, identity))
            elif self._kind.pattern.search(name) and what is not Is.OTHER:
                images.add(name)
            elif b"." not in name and what is Is.DANGLING:
                # This is most likely a folder on a disk that is not mounted. Continuing without it
                # would lose its images, and could renumber the classes.
                link = below(self.root, os.fsdecode(folder + name))
                raise SourceError(f"{link} is a link to {os.readlink(link)}, which does not exist")
            elif self._beside and self._beside.pattern.search(name):
                self._companions += 1
            else:
                self._other_files += 1
                if len(self.suffixes) < _MOST_SUFFIXES:
                    self.suffixes[os.path.splitext(name)[1].lower()] += 1
                is_archive = ARCHIVE_NAME.search(name)
                self.ignore(_ARCHIVES if is_archive else self._kind.others, [folder + name])
        self.names.extend(folder, images)
        return sorted(children)
