"""A folder on a FUSE file system, which may be backed by a bucket.

Any such mount may upload a whole file at each sync, and may copy a file to rename it. A
*sequential* mount is more limited still. It accepts a file's bytes only in order, stores them when
the file is closed, and cannot change the file afterwards.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator

from recstream import _platform
from recstream._io.folder import File, Identity
from recstream._io.local import LocalFile, LocalFolder
from recstream._io.names import is_log
from recstream._io.spool import PASS_A_SPOOL, Spooled
from recstream._wording import printable
from recstream.errors import UsageError

# The errors that a mount returns for an operation that it does not support.
_NOT_OFFERED = (errno.EPERM, errno.ESPIPE, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EXDEV)
_USE_A_URL = "write to the store's URL instead, such as s3://bucket/train"


class MountedFile(LocalFile):
    """A file on a mount. It has at most one pending write, and syncs only on request."""

    syncs_on_the_way = False

    def __init__(self, path: str, flags: int) -> None:
        super().__init__(path, flags)
        self.takes_direct = False  # the kernel would send the pieces of one write all at once

    def append(self, views: list[memoryview], aligned: bool) -> None:
        self.wait()
        super().append(views, aligned)

    def was_replaced(self) -> bool:
        """Always False, because a mount may give a closed file a new inode."""
        return False


class Mount(LocalFolder):
    """A folder on a FUSE mount.

    It tests the operations that it needs when it first takes a lock, which is before any work is
    done. `seeks` says whether the format changes bytes that it has already written.
    """

    moves_in_place = False
    checkpoints = False

    def __init__(self, path: str, seeks: bool = False, spool_dir: str | None = None) -> None:
        super().__init__(path)
        self._seeks = seeks
        self._spool_dir = spool_dir
        self._sequential: bool | None = None  # None until the mount has been tested

    def create(self, name: str) -> File:
        if self._sequential and is_log(name):
            return _Rewritten(self, name, 0)
        if self._sequential and self._seeks and self._spool_dir:
            return Spooled(lambda: self.new_file(name), self._spool_dir)
        return self.new_file(name)

    def settled_identity(self, name: str) -> Identity | None:
        """Reads a byte first. Until then, the kernel may report the time from when it was open."""
        if self._sequential:
            with (
                contextlib.suppress(FileNotFoundError),
                open(self.path(name), "rb", buffering=0, opener=_platform.open) as file,
            ):
                file.read(1)
        return self.identity(name)

    def touch(self, name: str) -> None:
        """Writes one byte, because some mounts store an empty file only a while after closing."""
        with contextlib.closing(self.new_file(name)) as file:
            file.write(memoryview(b"\n"))

    def reopen(self, name: str, size: int) -> File:
        return _Rewritten(self, name, size) if self._sequential else super().reopen(name, size)

    def restart(self, name: str, data: bytes) -> File:
        """Closes the log before renaming it. Some mounts upload an open file under its old name."""
        with contextlib.closing(_Rewritten(self, name, 0)) as file:
            file.write(memoryview(data))
            file.sync()
        return self.reopen(name, len(data))

    def lock(self, name: str) -> LocalFile | None:
        if (lock := super().lock(name)) is None or self._sequential is not None:
            return lock
        try:
            self._try_out(f"{name}.{os.urandom(4).hex()}")
        except BaseException:
            with contextlib.suppress(OSError), contextlib.closing(lock):
                if self.names(place := os.path.dirname(name)) == [os.path.basename(name)]:
                    self.remove(name)
                    lock.close()
                    self.remove_if_empty(place)
            raise
        return lock

    def _open(self, name: str, flags: int) -> LocalFile:
        return MountedFile(self.path(name), flags)

    def _open_lock(self, name: str) -> LocalFile:
        """Opens the lock file read-only, because opening a stored file to write may replace it."""
        if self.size(name) is None:
            with contextlib.suppress(FileExistsError):
                self.touch(name)
        return self._open(name, os.O_RDONLY | _platform.O_NOFOLLOW)

    def _try_out(self, name: str) -> None:
        moved = f"{name}.moved"
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._remove_if_allowed, name, moved)
            self.touch(name)
            with self._needing("rename a file"):
                self.rename(name, moved)
            sequential = not self._can_change(moved)
            with self._needing("remove a file"):
                self.remove(moved)
            cleanup.pop_all()
        if sequential and self._seeks and not self._spool_dir:
            raise UsageError(
                f"this format changes bytes that it has already written, which the mount of "
                f"{printable(self.path())} does not allow; "
                + PASS_A_SPOOL
                + f". With that you may also {_USE_A_URL}"
            )
        self._sequential = sequential

    def _can_change(self, name: str) -> bool:
        try:
            with contextlib.closing(self._open(name, os.O_WRONLY)) as file:
                for _ in range(2):  # some mounts treat the first write as a new file
                    file.write_at(0, b"\n")
        except OSError as error:
            if error.errno not in _NOT_OFFERED:
                raise
            return False
        return True

    def _remove_if_allowed(self, *names: str) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                self.remove(name)

    @contextlib.contextmanager
    def _needing(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _NOT_OFFERED:
                raise
            problem = f"This mount cannot {what}, which publishing needs; {_USE_A_URL}"
            raise OSError(error.errno, problem, self.path()) from error


class _Rewritten(File):
    """A log that starts with `size` bytes. It grows by being copied, extended and renamed."""

    def __init__(self, folder: Mount, name: str, size: int) -> None:
        self._folder = folder
        self._name = name
        self._next_name = f"{name}.next"
        self._size = size
        self._next: File | None = None

    def write(self, data: memoryview) -> None:
        (self._next or self._copy()).write(data)
        self._size += len(data)

    def sync(self) -> None:
        if self._next is None and self._folder.size(self._name) == self._size:
            return
        with contextlib.closing(self._next or self._copy()) as file:
            self._next = None
            file.sync()
        self._folder.rename(self._next_name, self._name)
        self._folder.sync(os.path.dirname(self._name))
        self.suspect |= self._folder.size(self._name) != self._size

    def close(self) -> None:
        file, self._next = self._next, None
        if file is not None:
            file.close()

    def _copy(self) -> File:
        self._folder.remove(self._next_name)
        self._next, left = self._folder.new_file(self._next_name), self._size
        for block in self._folder.blocks(self._name) if left else ():
            self._next.write(block[:left])
            left -= min(left, len(block))
        return self._next
