"""What the rest of recstream asks of a place that holds files: a local folder, or a bucket's."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Direct writes need their memory, their place in the file and their length aligned to this.
ALIGNMENT = 4096
# S3's rules for the chunks of an upload, which it calls parts.
SMALLEST_CHUNK = 5 * 2**20
MOST_CHUNKS = 10_000

# A file's size, and what else changes when it is replaced.
Identity = tuple[int, object]


class Handle(Protocol):
    def close(self) -> None: ...


class File(abc.ABC):
    """An open file, written from front to back. Only `sync` promises anything."""

    takes_direct = False
    suspect = False  # whether, by the latest `sync`, there were signs that another had changed it

    @abc.abstractmethod
    def write(self, data: memoryview) -> None:
        """Appends `data`."""

    def append(self, views: list[memoryview], aligned: bool) -> None:
        """Starts to append `views`, which must not change until `wait` has seen to them."""
        for view in views:
            self.write(view)

    def wait(self, but: int = 0) -> None:  # noqa: B027
        """Completes what `append` started, `but` for so many of the latest. Raises their errors."""

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        raise NotImplementedError

    def was_replaced(self) -> bool:
        """Whether its name is known to have gone to another file since `sync`. It may be closed."""
        return False

    def sync_ahead(self) -> None:  # noqa: B027
        """May start to sync in the background, so that the next `sync` has little left to do."""

    @abc.abstractmethod
    def sync(self) -> None:
        """Unless its folder `checkpoints`, only a log (see `names.is_log`) may go on after this."""

    @abc.abstractmethod
    def close(self) -> None:
        """May be repeated."""


class Folder(abc.ABC):
    """Names are relative to it, with "/" between their parts, and "" is itself."""

    moves_in_place = False  # whether `rename` copies nothing, and keeps a file's identity
    checkpoints = False  # whether any file may grow on after a sync, which costs only its new bytes

    @property
    def keeps_writers_apart(self) -> bool:
        """Once it is locked: whether `create` never replaces a file that another has made."""
        return True

    @abc.abstractmethod
    def path(self, name: str = "") -> str: ...

    @abc.abstractmethod
    def identity(self, name: str) -> Identity | None:
        """None if no regular file has that name."""

    def settled_identity(self, name: str) -> Identity | None:
        """For a file that has only just been written."""
        return self.identity(name)

    def size(self, name: str) -> int | None:
        identity = self.identity(name)
        return None if identity is None else identity[0]

    @abc.abstractmethod
    def is_folder(self, name: str) -> bool: ...

    @abc.abstractmethod
    def is_special(self, name: str) -> bool:
        """Whether `name` is a device, a pipe or a socket."""

    @abc.abstractmethod
    def names(self, name: str = "") -> list[str]:
        """Sorted. Empty for a folder that is not there."""

    @abc.abstractmethod
    def read(self, name: str) -> bytes | None:
        """None if it is not there."""

    @abc.abstractmethod
    def blocks(self, name: str) -> Iterator[memoryview]:
        """A file's bytes. Each block is valid until the next."""

    def lines(self, name: str) -> Iterator[bytes]:
        """Those that end in a line feed, without it."""
        rest = b""
        for block in self.blocks(name):
            *lines, rest = (rest + block).split(b"\n")
            yield from lines

    def snapshot(self, whole: str | None = None) -> Folder:
        """For asking after many files. It may answer from what was there when it first looked.

        `whole` is a folder whose many subfolders will all be asked about.
        """
        return self

    def each(self, call: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`call` on each item, several at once where that is quicker."""
        return list(map(call, items))

    @abc.abstractmethod
    def free_space(self) -> int | None:
        """None where there is no limit to see."""

    @abc.abstractmethod
    def make(self, name: str = "") -> None:
        """Makes a folder and its missing parents, so that they outlast a power loss."""

    @abc.abstractmethod
    def create(self, name: str) -> File: ...

    @abc.abstractmethod
    def touch(self, name: str) -> None:
        """Makes a file whose name alone matters. It need not outlast a power loss."""

    @abc.abstractmethod
    def reopen(self, name: str, size: int) -> File:
        """A file that may grow on, cut back to a size at which it was synced."""

    @abc.abstractmethod
    def restart(self, name: str, data: bytes) -> File:
        """A log that holds `data`. It takes the place of any other in one step, and is synced."""

    def replace(self, name: str, pieces: Iterable[bytes | memoryview], through: str = "") -> None:
        """Has `name` hold those bytes, in one step and for good. They are first named `through`."""
        self.remove(through := through or f"{name}.next")
        with contextlib.closing(self.create(through)) as file:
            for piece in pieces:
                file.write(memoryview(piece))
            file.sync()
        self.rename(through, name)
        self.sync(name.rpartition("/")[0])

    def freeze(self, name: str) -> str:
        """The name of a file with a synced log's bytes, which `rename` can take."""
        return name

    @abc.abstractmethod
    def lock(self, name: str) -> Handle | None:
        """The file `name`, locked, or None while another holds it. Makes its folder."""

    @abc.abstractmethod
    def is_locked(self, name: str) -> bool: ...

    @abc.abstractmethod
    def rename(self, source: str, target: str) -> None:
        """`target` changes in one step. A crash may leave `source` there too."""

    def rename_proven(self, source: str, target: str, proven: Identity | None) -> None:
        """As `rename`. A copy raises `FileExistsError` unless `source` is still as `proven`."""
        self.rename(source, target)

    @abc.abstractmethod
    def remove(self, name: str) -> None:
        """Also if it is not there."""

    @abc.abstractmethod
    def remove_if_empty(self, name: str) -> None: ...

    def abandon_uploads(self, *names: str) -> None:  # noqa: B027
        """Drops what was begun at or below those names, where that leaves no file to remove."""

    @abc.abstractmethod
    def sync(self, name: str = "") -> None:
        """Puts a folder's entries on stable storage."""
