"""Folders of inputs, and paths that may lead into an archive, such as `photos.zip/train/1.jpg`."""

from __future__ import annotations

import enum
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse, islice
from pathlib import Path

from recstream.convert._files.archive import Archive, Scratch
from recstream.convert._files.member import Member
from recstream.convert._files.paths import PathLike, absolute, below
from recstream.errors import SourceError

CLUTTER = re.compile(
    rb"\..*|__MACOSX|__pycache__|@eaDir|\$RECYCLE\.BIN|System Volume Information|lost\+found"
    rb"|Thumbs\.db|desktop\.ini|_.+\.(?:partial|index)",
    re.IGNORECASE | re.DOTALL,
)

File = str | Member  # a value that a field accepts
Document = Path | Member  # a file that a converter reads itself
Identity = tuple[int, int] | bytes

_SEPARATOR = os.fsencode(os.sep)


class Is(enum.Enum):
    FILE = enum.auto()
    FOLDER = enum.auto()
    DANGLING = enum.auto()  # a link to nothing
    OTHER = enum.auto()


class Tree:
    """A folder of inputs. Names are relative to it, and the names of folders end with a slash."""

    def __init__(self, path: Path, archive: Archive | None = None, within: bytes = b"") -> None:
        self.path = path
        self.archive, self._within = archive, within
        # For a folder on disk, the tars that stand for subfolders.
        self.tars: dict[bytes, Archive] = {}
        self._prefix = os.path.join(path, "")
        self._on_a_disk = os.fsencode(self._prefix)
        self.is_one_pass = archive is not None and archive.is_one_pass

    def file(self, name: bytes) -> File:
        """Returns the path or archive member with this name. The file need not exist."""
        path = self._prefix + os.fsdecode(name.replace(b"/", _SEPARATOR))
        if self.archive is not None:
            return Member(self.archive, self._within + name, path)
        if not self.tars:
            return path
        archive, inner = self._place(name)
        return path if archive is None else Member(archive, inner, path)

    def on_disk(self, name: bytes) -> str | None:
        """Returns the file's path, or None if the name leads into an archive."""
        if self._place(name)[0] is not None:
            return None
        return self._prefix + os.fsdecode(name.replace(b"/", _SEPARATOR))

    def document(self, name: bytes) -> Document:
        return Path(file) if isinstance(file := self.file(name), str) else file

    def size(self, name: bytes) -> int | None:
        """Returns the file's size, or None if it does not exist."""
        archive, inner = self._place(name)
        if archive is not None:
            return None if (number := archive.find(inner)) is None else archive.sizes[number]
        try:
            return os.stat(self._on_a_disk + name.replace(b"/", _SEPARATOR)).st_size
        except (OSError, ValueError):  # `ValueError` is for a name that no file can have
            return None

    def place(self, name: bytes) -> int:
        """Returns the file's offset in its archive, or 0 if it is not in one."""
        archive, inner = self._place(name)
        return 0 if archive is None or (n := archive.find(inner)) is None else archive.place(n)

    def set_aside(self, names: Iterable[bytes]) -> None:
        """Prepares these files for reading in any order. Only a compressed tar needs any work."""
        if self.archive is not None and self.is_one_pass:
            numbers = (self.archive.find(self._within + name) for name in names)
            self.archive.set_aside(number for number in numbers if number is not None)

    def entries(self, folder: bytes) -> Iterator[tuple[bytes, Is]]:
        """Yields a folder's direct entries, in any order. Links on disk are followed."""
        archive, inner = self._place(folder)
        if archive is not None:
            yield from ((name, Is.FOLDER) for name in archive.folders[inner])
            names, start, file = archive.names, len(inner), Is.FILE
            yield from ((names[n][start:], file) for n in archive.files[inner])
            return
        taken: set[bytes] = set()
        if not folder:
            yield from ((name, Is.FOLDER) for name in self.tars)
            taken = {*self.tars, *(os.fsencode(tar.path.name) for tar in self.tars.values())}
        with os.scandir(os.fsencode(below(self.path, os.fsdecode(folder)))) as entries:
            yield from ((each.name, _what(each)) for each in entries if each.name not in taken)

    def identity(self, folder: bytes) -> Identity:
        """Returns a value that is the same for every path to one folder."""
        if self._place(folder)[0] is not None:
            return folder
        return identity_of(below(self.path, os.fsdecode(folder)))

    def passed_over(self) -> Iterator[tuple[str, bytes]]:
        """Yields the reason and name of each archive member that was ignored."""
        yield from self.archive.passed_over if self.archive else ()
        for folder, tar in self.tars.items():
            yield from ((why, folder + b"/" + name) for why, name in tar.passed_over)

    def _place(self, name: bytes) -> tuple[Archive | None, bytes]:
        if self.archive is not None:
            return self.archive, self._within + name
        first, slash, rest = name.partition(b"/")
        return self.tars.get(first) if slash else None, rest


class Explorer:
    """Opens the sources of one conversion. It lists each archive once."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self._archives: dict[Path, Archive] = {}

    def root(self, given: PathLike, is_a_class: Callable[[str], bool] | None = None) -> Path:
        """Resolves a folder that the user passed.

        An archive that contains only one folder stands for that folder, unless `is_a_class` is true
        for the folder's name.
        """
        path = absolute(given)
        if not path.is_file():
            return path
        while len(folders := self.folders_in(path)) == 1:
            if is_a_class and is_a_class(folders[0].name):
                break
            names = (name for name, _ in self.tree(path).entries(b""))
            if len(list(islice(filterfalse(CLUTTER.fullmatch, names), 2))) > 1:
                break
            path = folders[0]
        return path

    def tree(self, path: Path) -> Tree:
        """Returns the `Tree` for a folder that `root` returned, or for a folder near it."""
        if (archive := self._archive_around(path)) is None:
            return Tree(path)
        within = _name_in(archive, path)
        if (within := within and within + b"/") not in archive.files:
            raise SourceError(f"{archive.path} has no folder {os.fsdecode(within)}")
        return Tree(path, archive, within)

    def document(self, given: PathLike) -> Document:
        """Returns the path or archive member for `given`. The file need not exist."""
        path = absolute(given)
        if (archive := self._archive_around(path.parent)) is None:
            return path
        return Member(archive, _name_in(archive, path), str(path))

    def regular_file(self, given: PathLike) -> Document:
        """As `document`, but raises for a pipe or the like, since a resume must reread the file."""
        file = self.document(given)
        if isinstance(file, Member):
            file.size  # noqa: B018  # raises if there is none
        elif not stat.S_ISREG(file.stat().st_mode):
            raise SourceError(f"{file} is not a regular file; give the path of one")
        return file

    def is_folder(self, path: Path) -> bool:
        if path in self._archives:
            return True
        if (archive := self._archive_around(path.parent)) is None:
            return path.is_dir()
        return _name_in(archive, path) + b"/" in archive.files

    def archive_of(self, path: Path) -> Path | None:
        """Returns the archive that `path` leads into, if any."""
        return archive.path if (archive := self._archive_around(path.parent)) else None

    def is_file(self, path: Path) -> bool:
        return self.document(path).is_file()

    def children(self, folder: Path) -> list[Path]:
        """Returns a folder's entries, sorted, without hidden and system files."""
        names = (name for name, _ in self.tree(folder).entries(b""))
        return [folder / os.fsdecode(n) for n in sorted(names) if not CLUTTER.fullmatch(n)]

    def folders_in(self, folder: Path) -> list[Path]:
        names = (name for name, what in self.tree(folder).entries(b"") if what is Is.FOLDER)
        return [folder / os.fsdecode(n) for n in sorted(names) if not CLUTTER.fullmatch(n)]

    def child(self, folder: Path, *names: str) -> Path | None:
        """Returns the first of `names` that is a subfolder of `folder`, ignoring letter case."""
        found = [child for child in self.folders_in(folder) if child.name.lower() in names]
        return min(found, key=lambda child: names.index(child.name.lower()), default=None)

    def _archive_around(self, path: Path) -> Archive | None:
        for place in (path, *path.parents):
            if place in self._archives:
                return self._archives[place]
            try:
                mode = place.stat().st_mode
            except (OSError, ValueError):
                continue
            if not stat.S_ISREG(mode):
                return None
            return self._archives.setdefault(place, Archive(place, self.scratch))
        return None


def identity_of(folder: str | Path) -> Identity:
    """Identifies a folder by its inode, or by its real path if a network drive reports inode 0."""
    status = os.stat(folder)
    if not status.st_ino:
        return os.fsencode(os.path.realpath(folder))
    return status.st_dev, status.st_ino


def _name_in(archive: Archive, path: Path) -> bytes:
    return os.fsencode("/".join(path.relative_to(archive.path).parts))


def _what(entry: os.DirEntry[bytes]) -> Is:
    if entry.is_dir():
        return Is.FOLDER
    if entry.is_file():
        return Is.FILE
    return Is.DANGLING if entry.is_symlink() and not os.path.exists(entry) else Is.OTHER
