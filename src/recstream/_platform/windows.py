"""Windows. Writes are never direct, and a child's memory is not limited."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import faulthandler
import math
import msvcrt
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from ctypes import wintypes
from typing import Any, Final, TypeVar

assert sys.platform == "win32"  # makes mypy skip the rest of the file on other systems

_T = TypeVar("_T")

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = _kernel32.GetCurrentProcess.restype = wintypes.HANDLE

# Files

O_DIRECT = O_NONBLOCK = 0
O_FOLDER = 1 << 28
O_NOFOLLOW = 1 << 29
OPEN_FILES_OBSTRUCT = True
CLOSED_PIPE: tuple[int, ...] = (errno.EPIPE, errno.EINVAL)

_GENERIC_READ, _GENERIC_WRITE, _APPEND_DATA, _READ_ATTRIBUTES = 1 << 31, 1 << 30, 4, 0x80
_SHARE_ALL = 7
_CREATE_NEW, _CREATE_ALWAYS, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 2, 3, 4
_BACKUP_SEMANTICS, _OPEN_REPARSE_POINT = 0x02000000, 0x00200000
_LOCK_AT_ONCE, _LOCK_EXCLUSIVE = 1, 2
_INVALID_HANDLE = wintypes.HANDLE(-1).value
# Error codes.
_INVALID_FUNCTION, _LOCK_VIOLATION, _END_OF_FILE, _NOT_SUPPORTED, _INVALID_NAME = 1, 33, 38, 50, 123

# A colon would put the data in a hidden stream of another file.
_NOT_IN_NAMES = re.compile(r'[<>:"|?*\x00-\x1f]')
_DEVICE = re.compile(r"(CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(COM|LPT)[1-9¹²³]) *(\.|$)", re.IGNORECASE)

_MOST_AT_ONCE = 16 * 2**20
_LOCKED_BYTE = 2**30  # far past the end, because a lock also blocks readers such as backups
# How long to retry removing or replacing a file that a reader or a virus scanner has open.
_PATIENCE_SECONDS = 3.0
# How long to retry using a name that another writer is removing.
_REMOVAL_SECONDS = 0.1


class _Overlapped(ctypes.Structure):
    _fields_ = (
        ("internal", ctypes.c_size_t * 2),
        ("offset", ctypes.c_uint64),
        ("event", wintypes.HANDLE),
    )


def open(path: str | os.PathLike[str], flags: int, mode: int = 0o777) -> int:
    """Like `os.open`, but the file can be renamed or removed while open, and may be a folder."""
    access = (_GENERIC_READ, _GENERIC_WRITE, _GENERIC_READ | _GENERIC_WRITE)[flags & 3]
    disposition = {
        os.O_CREAT: _OPEN_ALWAYS,
        os.O_CREAT | os.O_EXCL: _CREATE_NEW,
        os.O_CREAT | os.O_TRUNC: _CREATE_ALWAYS,
        0: _OPEN_EXISTING,
    }[flags & (os.O_CREAT | os.O_EXCL | os.O_TRUNC)]
    access = (_APPEND_DATA if flags & O_FOLDER else access) | _READ_ATTRIBUTES
    how = _BACKUP_SEMANTICS | (_OPEN_REPARSE_POINT if flags & O_NOFOLLOW else 0)

    def create(path: str) -> int:
        handle: int = _kernel32.CreateFileW(
            path, wintypes.DWORD(access), _SHARE_ALL, None, disposition, how, None
        )
        if handle == _INVALID_HANDLE:
            raise _last_error(path)
        return handle

    try:
        with contextlib.nullcontext() if flags & os.O_CREAT else _missing_if_invalid():
            handle = _patiently(_REMOVAL_SECONDS, create, os.fspath(path))
    except PermissionError:
        if flags & O_FOLDER:
            raise OSError(errno.EINVAL, "This folder cannot be synced", path) from None
        raise
    try:
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
    except OSError:
        _kernel32.CloseHandle(wintypes.HANDLE(handle))
        raise


def stat(path: str) -> os.stat_result:
    with _missing_if_invalid():
        return _patiently(_REMOVAL_SECONDS, os.stat, path)


def listdir(path: str) -> list[str]:
    with _missing_if_invalid():
        return _patiently(_REMOVAL_SECONDS, os.listdir, path)


def mkdir(path: str) -> None:
    _patiently(_REMOVAL_SECONDS, os.mkdir, path)


def rmdir(path: str) -> None:
    _patiently(_PATIENCE_SECONDS, os.rmdir, path)


def flaw_of_name(name: str) -> str | None:
    if found := _NOT_IN_NAMES.search(name):
        return f"Windows allows no {found[0]!r} in a file's name"
    if found := _DEVICE.match(name):
        return f"Windows takes {found[1]} for a device"
    if name.endswith((".", " ")):
        return "Windows drops a dot or a space from the end of a file's name"
    return None


def pread(descriptor: int, size: int, offset: int) -> bytes:
    """Moves the file position and restores it, so threads that share a file must not rely on it."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        return _read_at(descriptor, size, offset)
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)


def _read_at(descriptor: int, size: int, offset: int) -> bytes:
    buffer, count = ctypes.create_string_buffer(size), wintypes.DWORD()
    done = 0
    while done < size:
        wanted, place = min(size - done, _MOST_AT_ONCE), _at(offset + done)
        room = ctypes.byref(buffer, done)
        read = _kernel32.ReadFile(_handle(descriptor), room, wanted, ctypes.byref(count), place)
        if not read and ctypes.get_last_error() != _END_OF_FILE:
            raise _last_error()
        if not count.value:
            break
        done += count.value
    return memoryview(buffer)[:done].tobytes()


def pwritev(descriptor: int, views: Sequence[memoryview], offset: int) -> int:
    """Unlike the POSIX call, this moves the file position."""
    data, count = bytes(views[0][:_MOST_AT_ONCE]), wintypes.DWORD()
    handle = _handle(descriptor)
    if not _kernel32.WriteFile(handle, data, len(data), ctypes.byref(count), _at(offset)):
        raise _last_error()
    return count.value


def fsync(descriptor: int) -> None:
    """Calls Windows directly, because `os.fsync` would report every failure as EBADF."""
    if not _kernel32.FlushFileBuffers(_handle(descriptor)):
        raise _last_error()


def replace(source: str, target: str) -> None:
    _patiently(_PATIENCE_SECONDS, os.replace, source, target)


def unlink(path: str) -> None:
    _patiently(_PATIENCE_SECONDS, os.unlink, path)


def has_hole(descriptor: int) -> bool:
    """Always False, because only a file that is marked as sparse can have holes."""
    return False


def set_direct(descriptor: int, direct: bool) -> None:
    raise OSError(errno.EINVAL, "This system has no direct writes")


def lock(descriptor: int, shared: bool) -> bool:
    how = _LOCK_AT_ONCE | (0 if shared else _LOCK_EXCLUSIVE)
    if _kernel32.LockFileEx(_handle(descriptor), how, 0, 1, 0, _at(_LOCKED_BYTE)):
        return True
    if (code := ctypes.get_last_error()) in (_LOCK_VIOLATION, _INVALID_FUNCTION, _NOT_SUPPORTED):
        return code != _LOCK_VIOLATION
    raise _last_error()


def file_system_of(path: str) -> str | None:
    return None


def _handle(descriptor: int) -> wintypes.HANDLE:
    return wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))


def _at(offset: int) -> Any:
    return ctypes.byref(_Overlapped(offset=offset))


def _last_error(path: str | None = None) -> OSError:
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).rstrip("."), path, code)


@contextlib.contextmanager
def _missing_if_invalid() -> Iterator[None]:
    """Turns Windows's error for an invalid name, such as a glob, into `FileNotFoundError`."""
    try:
        yield
    except OSError as error:
        if error.winerror != _INVALID_NAME:
            raise
        raise FileNotFoundError(errno.ENOENT, error.strerror, error.filename) from None


def _patiently(seconds: float, call: Callable[..., _T], *paths: str) -> _T:
    """Retries on `PermissionError`, which Windows also raises for temporary causes."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call(*paths)
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


# This process

HANGUPS: tuple[signal.Signals, ...] = ()


class _MemoryCounters(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("faults", wintypes.DWORD),
        ("peak_working_set", ctypes.c_size_t),
        ("others", ctypes.c_size_t * 7),
    )


def shell_quoted(word: str) -> str:
    return f'"{word}"'


def usable_cpus() -> int:
    return os.cpu_count() or 1


def most_descriptors() -> int:
    return 8192  # the C library's limit


def peak_memory() -> int:
    counters = _MemoryCounters()
    process = wintypes.HANDLE(_kernel32.GetCurrentProcess())
    _kernel32.K32GetProcessMemoryInfo(process, ctypes.byref(counters), ctypes.sizeof(counters))
    return int(counters.peak_working_set)


def fetched_bytes() -> int | None:
    return None


def address_space() -> int:
    return 0


def after_fork(call: Callable[[], None]) -> None:
    """Does nothing, because Windows has no fork."""


# A child process that may crash or hang

START_METHOD: Final = "spawn"
KILLED: tuple[int, ...] = ()  # whoever kills a process chooses its status
TIMED_OUT = 1  # the status with which faulthandler exits

_NO_ERROR_BOXES = 3
# The limit is on wall-clock time, which also passes while the child waits for a disk or a core.
_CLOCK_PER_CPU_SECOND = 12

_deadline = -math.inf  # set by `limit_time`


def start_python(
    arguments: list[str], env: dict[str, str], connection: socket.socket
) -> subprocess.Popen[bytes]:
    """Starts a child and shares the socket with it, because an inherited socket may be unusable.

    Sharing needs the child's process id. A virtual environment's python.exe only launches another
    process, so this function starts the base interpreter directly, as `multiprocessing` does.
    """
    python = getattr(sys, "_base_executable", sys.executable)
    if python != sys.executable:
        env = {**env, "__PYVENV_LAUNCHER__": sys.executable}
    process = subprocess.Popen(
        [python, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=env,
        creationflags=subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW,
    )
    assert process.stdin is not None
    with contextlib.suppress(OSError), process.stdin:  # the caller sees the connection end
        process.stdin.write(connection.share(process.pid))
    return process


def connection_to_parent() -> socket.socket:
    return socket.fromshare(sys.stdin.buffer.read())


def prepare_child() -> None:
    _kernel32.SetErrorMode(_NO_ERROR_BOXES)
    os.chdir(sys.base_prefix)  # nobody can remove a process's working folder


def end_with_parent() -> None:
    """Does nothing on Windows."""


def limit_time(seconds: float) -> None:
    """Uses faulthandler's timer, which does not need the GIL. A hung library would hold the GIL."""
    global _deadline
    now, seconds = time.monotonic(), seconds * _CLOCK_PER_CPU_SECOND
    if not seconds:
        faulthandler.cancel_dump_traceback_later()
        _deadline = -math.inf
    elif abs(now + seconds - _deadline) > seconds / 10:  # each setting starts a thread
        faulthandler.dump_traceback_later(seconds, exit=True)
        _deadline = now + seconds


def limit_memory(more: int) -> None:
    """Does nothing, because only Linux supports this limit."""
