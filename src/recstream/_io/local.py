"""Makes every system call on local output. This is also where tests inject faults."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import time
from collections import deque
from collections.abc import Iterator
from typing import TypeVar

from recstream import _platform
from recstream._core.async_io import Sync, Write
from recstream._failures import naming
from recstream._io.folder import File, Folder, Identity

F = TypeVar("F", bound=File)

# Syncing the page cache periodically overlaps with the producer, unlike one sync at the end. Direct
# writes leave nothing in the page cache, and a sync would only delay them.
_SYNC_EVERY = 8 * 1024 * 1024
# However, a disk's own cache may hold a second of direct writes, which would delay a checkpoint.
_SYNC_AHEAD_EVERY = 32 * 1024 * 1024
# How long to wait before retrying a lock. This is longer than `is_locked` holds the lock.
_GLANCE_SECONDS = 0.05
_MOST_TRIES = 100
_READ_SIZE = 512 * 1024


class LocalFile(File):
    """A file with asynchronous appends. Other writes, `sync` and `close` wait for those first."""

    syncs_on_the_way = True

    def __init__(self, path: str, flags: int) -> None:
        self.path = path
        self.takes_direct = bool(_platform.O_DIRECT)  # until the file system says otherwise
        self._direct = False
        self._size = 0
        self._under_way: deque[tuple[Write, list[memoryview], int, bool]] = deque()
        self._syncing: Sync | None = None
        self._cached = 0  # bytes appended through the page cache since the last sync began
        self._size_at_sync = 0
        self._synced: os.stat_result | None = None
        self._descriptor = _platform.open(path, flags, 0o666)

    def write(self, data: memoryview) -> None:
        self.write_at(self._size, data)
        self._size += len(data)
        self._cached += len(data)

    def write_at(self, offset: int, data: bytes | memoryview) -> None:
        self.wait()
        self._notice_a_cut()
        self._write_all([memoryview(data)], offset)

    def append(self, views: list[memoryview], aligned: bool) -> None:
        """Starts to append `views`.

        Aligned views bypass the page cache if the file system allows.
        """
        if (aligned and self.takes_direct) != self._direct:
            self.wait()
            with naming(self.path), self._trying_direct(aligned):
                self._go_direct(aligned and self.takes_direct)
        if self.syncs_on_the_way and self._cached >= _SYNC_EVERY:
            self._start_sync()
        self._notice_a_cut()
        write = Write(self._descriptor, views, self._size)
        self._under_way.append((write, views, self._size, self._direct))
        size = sum(map(len, views))
        self._size += size
        self._cached += 0 if self._direct else size

    def wait(self, but: int = 0) -> None:
        while len(self._under_way) > but:
            write, views, offset, direct = self._under_way.popleft()
            written = 0
            with naming(self.path), self._trying_direct(direct):
                written = write.result()
            self._write_all(_after(views, written), offset + written)

    def truncate(self, size: int) -> None:
        self.wait()
        with naming(self.path):
            os.ftruncate(self._descriptor, size)
        self._size = size

    def sync_ahead(self) -> None:
        if self._size - self._size_at_sync >= _SYNC_AHEAD_EVERY:
            self._start_sync()

    def sync(self) -> None:
        self.wait()
        self._await_sync()
        with naming(self.path):
            _platform.fsync(self._descriptor)
            if self._size:
                self._notice_a_cut()
                self._synced = status = os.fstat(self._descriptor)
                self.suspect |= _platform.has_hole(self._descriptor) or not self._names(status)

    def was_replaced(self) -> bool:
        return self._synced is not None and not self._names(self._synced)

    def close(self) -> None:
        """Waits for pending writes and syncs, ignores their errors, and closes the file."""
        while self._under_way:
            with contextlib.suppress(OSError):
                self._under_way.popleft()[0].result()
        with contextlib.suppress(OSError):
            self._await_sync()
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with naming(self.path):
                os.close(descriptor)

    def lock(self, shared: bool = False) -> bool:
        """Takes a lock that lasts until the file is closed. Returns False if it is already held."""
        return _platform.lock(self._descriptor, shared)

    def is_at_its_path(self) -> bool:
        return self._names(os.fstat(self._descriptor))

    def _names(self, status: os.stat_result) -> bool:
        """Whether this file's path still leads to the file that `status` describes."""
        try:
            return os.path.samestat(status, _platform.stat(self.path))
        except FileNotFoundError:
            return False

    def _notice_a_cut(self) -> None:
        """Notices a truncation, before the next write hides it by filling the gap with zeros."""
        unfinished = (offset for write, _, offset, _ in self._under_way if not write.done())
        complete = next(unfinished, self._size)
        with naming(self.path):
            self.suspect |= os.lseek(self._descriptor, 0, os.SEEK_END) < complete

    def _start_sync(self) -> None:
        if self._syncing is None or self._syncing.done():
            self._await_sync()
            self._syncing, self._cached, self._size_at_sync = Sync(self._descriptor), 0, self._size

    def _await_sync(self) -> None:
        """Waits for the background sync and raises its error.

        The error must not be dropped, because the kernel reports a lost write to only one sync.
        """
        syncing, self._syncing = self._syncing, None
        if syncing is not None:
            with naming(self.path):
                syncing.result()

    def _write_all(self, views: list[memoryview], offset: int) -> None:
        written = 0
        with naming(self.path):
            while views := _after(views, written):
                self._go_direct(False)
                written = _platform.pwritev(self._descriptor, views, offset)
                offset += written

    @contextlib.contextmanager
    def _trying_direct(self, direct: bool) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not direct or error.errno != errno.EINVAL:
                raise
            self.takes_direct = False

    def _go_direct(self, direct: bool) -> None:
        if direct != self._direct:
            _platform.set_direct(self._descriptor, direct)
            self._direct = direct


class LocalFolder(Folder):
    """A folder on a mounted file system."""

    moves_in_place = True
    checkpoints = True

    def __init__(self, path: str) -> None:
        self._path = path

    def path(self, name: str = "") -> str:
        return os.path.join(self._path, name.replace("/", os.sep)) if name else self._path

    def make(self, name: str = "") -> None:
        _make_folder(self.path(name))

    def create(self, name: str) -> File:
        return self.new_file(name)

    def new_file(self, name: str) -> LocalFile:
        return self._open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)

    def touch(self, name: str) -> None:
        self.create(name).close()

    def reopen(self, name: str, size: int) -> File:
        file = self._open(name, os.O_WRONLY | _platform.O_NOFOLLOW)
        with _closed_on_error(file):
            file.truncate(size)
            file.sync()
            return file

    def restart(self, name: str, data: bytes) -> File:
        self.remove(next_ := f"{name}.next")
        with _closed_on_error(self.new_file(next_)) as file:
            file.write(memoryview(data))
            file.sync()
            self.rename(next_, name)
            file.path = self.path(name)
            self.sync(os.path.dirname(name))
            return file

    def lock(self, name: str) -> LocalFile | None:
        tries = 0
        while True:
            try:
                self.make(os.path.dirname(name))
                file = self._open_lock(name)
            except FileNotFoundError:
                if (tries := tries + 1) == _MOST_TRIES:
                    raise
                continue  # the last holder has just removed the folder
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(file.close)
                if not file.lock():
                    time.sleep(_GLANCE_SECONDS)
                    if not file.lock():
                        return None
                if file.is_at_its_path():  # otherwise the last holder removed the lock file
                    cleanup.pop_all()
                    return file

    def is_locked(self, name: str) -> bool:
        try:
            with contextlib.closing(LocalFile(self.path(name), os.O_RDONLY)) as file:
                return not file.lock(shared=True)
        except (FileNotFoundError, NotADirectoryError):
            return False

    def identity(self, name: str) -> Identity | None:
        status = self._status(name)
        return identity_of(status) if status and stat.S_ISREG(status.st_mode) else None

    def free_space(self) -> int:
        import shutil  # slow to import, and needed only for an error's message

        return shutil.disk_usage(self._path).free

    def blocks(self, name: str) -> Iterator[memoryview]:
        buffer = memoryview(bytearray(_READ_SIZE))
        with open(self.path(name), "rb", buffering=0, opener=_platform.open) as file:
            while count := file.readinto(buffer):
                yield buffer[:count]

    def read(self, name: str) -> bytes | None:
        try:
            with open(self.path(name), "rb", opener=_platform.open) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, name: str = "") -> list[str]:
        try:
            return sorted(_platform.listdir(self.path(name)))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def is_folder(self, name: str) -> bool:
        return stat.S_ISDIR(self._mode(name))

    def is_special(self, name: str) -> bool:
        mode = self._mode(name)
        return bool(mode) and not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))

    def rename(self, source: str, target: str) -> None:
        _platform.replace(self.path(source), self.path(target))

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            _platform.unlink(self.path(name))

    def remove_if_empty(self, name: str) -> None:
        try:
            _platform.rmdir(self.path(name))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise

    def sync(self, name: str = "") -> None:
        _sync_folder(self.path(name))

    def _open(self, name: str, flags: int) -> LocalFile:
        return LocalFile(self.path(name), flags)

    def _open_lock(self, name: str) -> LocalFile:
        return self._open(name, os.O_RDWR | os.O_CREAT | _platform.O_NOFOLLOW)

    def _mode(self, name: str) -> int:
        status = self._status(name)
        return status.st_mode if status else 0

    def _status(self, name: str) -> os.stat_result | None:
        try:
            return _platform.stat(self.path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None


def identity_of(status: os.stat_result) -> Identity:
    """Returns the size and modification time. Some network file systems have no stable inodes."""
    return status.st_size, status.st_mtime_ns


@contextlib.contextmanager
def _closed_on_error(file: F) -> Iterator[F]:
    try:
        yield file
    except BaseException:
        with contextlib.suppress(OSError):
            file.close()
        raise


def _after(views: list[memoryview], count: int) -> list[memoryview]:
    """Returns what is left of `views` after the first `count` bytes."""
    rest = []
    for view in views:
        if count < len(view):
            rest.append(view[count:])
        count = max(0, count - len(view))
    return rest


def _make_folder(path: str) -> None:
    if os.path.isdir(path):
        return
    parent = os.path.dirname(path)
    if parent != path:  # otherwise the path is a drive that does not exist
        _make_folder(parent)
    try:
        _platform.mkdir(path)
    except FileExistsError:
        if os.path.lexists(path) and not os.path.isdir(path):
            raise NotADirectoryError(
                errno.ENOTDIR, "A file is where a folder must be", path
            ) from None
    _sync_folder(parent)


def _sync_folder(path: str) -> None:
    try:
        with contextlib.closing(LocalFile(path, _platform.O_FOLDER)) as folder:
            folder.sync()
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
