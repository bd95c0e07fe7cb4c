"""Windows. Writes are never direct, and a child's memory is not limited."""

from __future__ import annotations

import ctypes
import errno
import faulthandler
import msvcrt
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from ctypes import wintypes
from typing import Any, Final

assert sys.platform == "win32"  # which has mypy pass over the rest elsewhere

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = _kernel32.GetCurrentProcess.restype = wintypes.HANDLE

# Files

O_DIRECT = O_NONBLOCK = 0
O_FOLDER = 1 << 28
O_NOFOLLOW = 1 << 29

_GENERIC_READ, _GENERIC_WRITE, _APPEND_DATA, _READ_ATTRIBUTES = 1 << 31, 1 << 30, 4, 0x80
_SHARE_ALL = 7
_CREATE_NEW, _CREATE_ALWAYS, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 2, 3, 4
_BACKUP_SEMANTICS, _OPEN_REPARSE_POINT = 0x02000000, 0x00200000
_LOCK_AT_ONCE, _LOCK_EXCLUSIVE = 1, 2
_INVALID_HANDLE = wintypes.HANDLE(-1).value
# Error codes.
_INVALID_FUNCTION, _LOCK_VIOLATION, _END_OF_FILE, _NOT_SUPPORTED, _INVALID_NAME = 1, 33, 38, 50, 123

_MOST_AT_ONCE = 16 * 2**20
# For a file that a virus scanner has open, or our own reader of HDF5, which lets go after a second.
_PATIENCE_SECONDS = 3.0


class _Overlapped(ctypes.Structure):
    _fields_ = (
        ("internal", ctypes.c_size_t * 2),
        ("offset", ctypes.c_uint64),
        ("event", wintypes.HANDLE),
    )


def open(path: str | os.PathLike[str], flags: int, mode: int = 0o777) -> int:
    """Unlike with `os.open`, the file can be renamed or removed meanwhile, and may be a folder."""
    access = (_GENERIC_READ, _GENERIC_WRITE, _GENERIC_READ | _GENERIC_WRITE)[flags & 3]
    disposition = {
        os.O_CREAT: _OPEN_ALWAYS,
        os.O_CREAT | os.O_EXCL: _CREATE_NEW,
        os.O_CREAT | os.O_TRUNC: _CREATE_ALWAYS,
        0: _OPEN_EXISTING,
    }[flags & (os.O_CREAT | os.O_EXCL | os.O_TRUNC)]
    handle = _kernel32.CreateFileW(
        os.fspath(path),
        wintypes.DWORD((_APPEND_DATA if flags & O_FOLDER else access) | _READ_ATTRIBUTES),
        _SHARE_ALL,
        None,
        disposition,
        _BACKUP_SEMANTICS | (_OPEN_REPARSE_POINT if flags & O_NOFOLLOW else 0),
        None,
    )
    if handle == _INVALID_HANDLE:
        error = _last_error(os.fspath(path))
        if flags & O_FOLDER and isinstance(error, PermissionError):
            error = OSError(errno.EINVAL, "This folder cannot be synced", path)
        raise error
    try:
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
    except OSError:
        _kernel32.CloseHandle(wintypes.HANDLE(handle))
        raise


def stat(path: str) -> os.stat_result:
    try:
        return os.stat(path)
    except OSError as error:
        if error.winerror == _INVALID_NAME:  # as a glob is
            raise FileNotFoundError(errno.ENOENT, error.strerror, path) from None
        raise


def pread(descriptor: int, size: int, offset: int) -> bytes:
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
    data, count = bytes(views[0][:_MOST_AT_ONCE]), wintypes.DWORD()
    handle = _handle(descriptor)
    if not _kernel32.WriteFile(handle, data, len(data), ctypes.byref(count), _at(offset)):
        raise _last_error()
    return count.value


def fsync(descriptor: int) -> None:
    """`os.fsync` would report any failure as EBADF."""
    if not _kernel32.FlushFileBuffers(_handle(descriptor)):
        raise _last_error()


def replace(source: str, target: str) -> None:
    _patiently(os.replace, source, target)


def unlink(path: str) -> None:
    _patiently(os.unlink, path)


def set_direct(descriptor: int, direct: bool) -> None:
    raise OSError(errno.EINVAL, "This system has no direct writes")


def lock(descriptor: int, shared: bool) -> bool:
    how = _LOCK_AT_ONCE | (0 if shared else _LOCK_EXCLUSIVE)
    if _kernel32.LockFileEx(_handle(descriptor), how, 0, 1, 0, _at(0)):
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


def _patiently(call: Callable[..., None], *paths: str) -> None:
    """Windows refuses to remove or replace a file that most programs have open."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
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


def usable_cpus() -> int:
    return os.cpu_count() or 1


def most_descriptors() -> int:
    return 8192  # the C library's


def peak_memory() -> int:
    counters = _MemoryCounters()
    process = wintypes.HANDLE(_kernel32.GetCurrentProcess())
    _kernel32.K32GetProcessMemoryInfo(process, ctypes.byref(counters), ctypes.sizeof(counters))
    return int(counters.peak_working_set)


def address_space() -> int:
    return 0


def after_fork(call: Callable[[], None]) -> None:
    """Nothing forks."""


# A child process that may crash or hang

START_METHOD: Final = "spawn"
KILLED: tuple[int, ...] = ()  # whoever kills a process chooses its status
TIMED_OUT = 1  # faulthandler's

_NO_ERROR_BOXES = 3
# The limit is on the clock's time, which also passes while the child waits for a disk or a core.
_CLOCK_PER_CPU_SECOND = 12


def child_options(connection: socket.socket) -> dict[str, Any]:
    connection.set_inheritable(True)
    return {
        "startupinfo": subprocess.STARTUPINFO(
            lpAttributeList={"handle_list": [connection.fileno()]}
        ),
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW,
    }


def prepare_child() -> None:
    _kernel32.SetErrorMode(_NO_ERROR_BOXES)


def limit_time(seconds: float) -> None:
    """faulthandler's timer is the one that needs no GIL, which a hung library would be holding."""
    faulthandler.cancel_dump_traceback_later()
    if seconds:
        faulthandler.dump_traceback_later(seconds * _CLOCK_PER_CPU_SECOND, exit=True)


def limit_memory(more: int) -> None:
    """Only Linux can."""
