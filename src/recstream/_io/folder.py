"""The interface to a place that holds files, such as a local folder or a prefix in a bucket."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A direct write's address, file offset and length must be multiples of this.
ALIGNMENT = 4096
# S3's limits on upload chunks, which S3 calls parts.
SMALLEST_CHUNK = 5 * 2**20
MOST_CHUNKS = 10_000

# A file's size and its version. The version changes when the file is replaced.
Identity = tuple[int, object]


class Handle(Protocol):
    def close(self) -> None: ...


class File(abc.ABC):
    """An open file that is written from front to back. Nothing is durable until `sync` returns."""

    takes_direct = False
    suspect = False  # whether there were signs of outside changes, as of the latest `sync`

    @abc.abstractmethod
    def write(self, data: memoryview) -> None:
        """Appends `data`."""

    def append(self, views: list[memoryview], aligned: bool) -> None:
        """Starts to append `views`. They must not change until `wait` has completed the write."""
        for view in views:
            self.write(view)

    def wait(self, but: int = 0) -> None:  # noqa: B027
        """Completes the pending appends, except the latest `but` of them. Raises their errors."""

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        raise NotImplementedError

    def was_replaced(self) -> bool:
        """Whether another file is known to have taken the name since `sync`.

        Works after `close`.
        """
        return False

    def sync_ahead(self) -> None:  # noqa: B027
        """May start to sync in the background, so that the next `sync` has little left to do."""

    @abc.abstractmethod
    def sync(self) -> None:
        """Makes the written bytes durable.

        Unless the folder has `checkpoints`, only a log (see `names.is_log`) may be written to
        afterwards.
        """

    @abc.abstractmethod
    def close(self) -> None:
        """Closes the file. It is safe to call this more than once."""


class Folder(abc.ABC):
    """A place that holds files.

    Names are relative to the folder and use "/" as the separator. The name "" is the folder itself.
    """

    moves_in_place = False  # whether `rename` copies nothing, and keeps a file's identity
    checkpoints = False  # whether any file can grow after a sync, which costs only the new bytes

    @property
    def keeps_writers_apart(self) -> bool:
        """Whether `create` never replaces another writer's file. Valid only after `lock`."""
        return True

    @abc.abstractmethod
    def path(self, name: str = "") -> str: ...

    @abc.abstractmethod
    def identity(self, name: str) -> Identity | None:
        """Returns the file's size and version, or None if no regular file has that name."""

    def settled_identity(self, name: str) -> Identity | None:
        """Like `identity`, but reliable for a file that has only just been written."""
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
        """Returns a folder's entries in sorted order, or an empty list if it does not exist."""

    @abc.abstractmethod
    def read(self, name: str) -> bytes | None:
        """Returns a file's bytes, or None if it does not exist."""

    @abc.abstractmethod
    def blocks(self, name: str) -> Iterator[memoryview]:
        """Yields a file's bytes. Each block is valid only until the next one is requested."""

    def lines(self, name: str) -> Iterator[bytes]:
        """Yields the lines that end in a line feed, without the line feed."""
        rest = b""
        for block in self.blocks(name):
            *lines, rest = (rest + block).split(b"\n")
            yield from lines

    def snapshot(self, whole: str | None = None) -> Folder:
        """Returns a view for querying many files. It may answer from a cached listing.

        `whole` names a folder that has many subfolders, all of which will be queried.
        """
        return self

    def each(self, call: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Calls `call` on each item and returns the results. The calls may run concurrently."""
        return list(map(call, items))

    @abc.abstractmethod
    def free_space(self) -> int | None:
        """Returns the free bytes, or None if there is no known limit."""

    @abc.abstractmethod
    def make(self, name: str = "") -> None:
        """Creates a folder and its missing parents, so that they survive a power loss."""

    @abc.abstractmethod
    def create(self, name: str) -> File: ...

    @abc.abstractmethod
    def touch(self, name: str) -> None:
        """Creates a marker file, whose content does not matter.

        It need not survive a power loss.
        """

    @abc.abstractmethod
    def reopen(self, name: str, size: int) -> File:
        """Truncates a file to a size at which it was synced, and opens it for appending."""

    @abc.abstractmethod
    def restart(self, name: str, data: bytes) -> File:
        """Atomically replaces a log with a synced one that holds `data`, and returns it open."""

    def replace(self, name: str, pieces: Iterable[bytes | memoryview], through: str = "") -> None:
        """Writes a file atomically and durably. `through` is the temporary name to use."""
        self.remove(through := through or f"{name}.next")
        with contextlib.closing(self.create(through)) as file:
            for piece in pieces:
                file.write(memoryview(piece))
            file.sync()
        self.rename(through, name)
        self.sync(name.rpartition("/")[0])

    def freeze(self, name: str) -> str:
        """Returns the name of a file that has a synced log's bytes and can be renamed."""
        return name

    @abc.abstractmethod
    def lock(self, name: str) -> Handle | None:
        """Locks the file `name`, creating its folder. Returns None if another writer holds it."""

    @abc.abstractmethod
    def is_locked(self, name: str) -> bool: ...

    @abc.abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Replaces `target` atomically. After a crash, `source` may still exist too."""

    def rename_proven(self, source: str, target: str, proven: Identity | None) -> None:
        """Like `rename`, but checks the source if renaming copies it.

        In that case it raises `FileExistsError` unless `source` still has the identity `proven`.
        """
        self.rename(source, target)

    @abc.abstractmethod
    def remove(self, name: str) -> None:
        """Removes a file. A missing file is not an error."""

    @abc.abstractmethod
    def remove_if_empty(self, name: str) -> None: ...

    def abandon_uploads(self, *names: str) -> None:  # noqa: B027
        """Aborts unfinished uploads at or below `names`. `remove` cannot, as they are not files."""

    @abc.abstractmethod
    def sync(self, name: str = "") -> None:
        """Puts a folder's entries on stable storage."""
