"""Linux and macOS."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import io
import os
import resource
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final

from recstream._platform.cgroups import cpu_quota, unescaped

assert sys.platform != "win32"  # makes mypy skip the rest of the file on Windows

from os import listdir, mkdir, open, pread, replace, rmdir, stat, unlink  # noqa: E402

if TYPE_CHECKING:
    from socket import socket
    from subprocess import Popen

__all__ = [
    "CLOSED_PIPE",
    "HANGUPS",
    "KILLED",
    "OPEN_FILES_OBSTRUCT",
    "O_DIRECT",
    "O_FOLDER",
    "O_NOFOLLOW",
    "O_NONBLOCK",
    "START_METHOD",
    "TIMED_OUT",
    "address_space",
    "after_fork",
    "connection_to_parent",
    "end_with_parent",
    "fetched_bytes",
    "file_system_of",
    "flaw_of_name",
    "fsync",
    "has_hole",
    "limit_memory",
    "limit_time",
    "listdir",
    "lock",
    "mkdir",
    "most_descriptors",
    "open",
    "peak_memory",
    "pread",
    "prepare_child",
    "pwritev",
    "replace",
    "rmdir",
    "set_direct",
    "shell_quoted",
    "start_python",
    "stat",
    "unlink",
    "usable_cpus",
]

# Files

O_DIRECT: int = getattr(os, "O_DIRECT", 0)  # 0 where there are no direct writes
O_FOLDER = os.O_RDONLY  # opens a folder for `fsync`
O_NOFOLLOW = os.O_NOFOLLOW
O_NONBLOCK = os.O_NONBLOCK  # without it, opening a named pipe waits for a writer
# Whether having a file open can stop others from replacing it or removing its folder.
OPEN_FILES_OBSTRUCT = False
CLOSED_PIPE: tuple[int, ...] = (errno.EPIPE,)  # the errors from writing to a closed pipe

_MOST_AT_ONCE = 2**30  # macOS fails a write of 2 GiB or more, while Linux shortens it
_KERNEL_ENOTSUPP = 524  # Linux has no public name for this error, but Cray's DVS returns it
# ENOTSUP and EOPNOTSUPP are the same number on Linux, but differ on macOS.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, _KERNEL_ENOTSUPP)


def flaw_of_name(name: str) -> str | None:
    """Returns why this system forbids a file name, or None if it is allowed. It has no slash."""
    return None


def pwritev(descriptor: int, views: Sequence[memoryview], offset: int) -> int:
    if sum(view.nbytes for view in views) > _MOST_AT_ONCE:
        views = [views[0][:_MOST_AT_ONCE]]
    return os.pwritev(descriptor, views, offset)


def fsync(descriptor: int) -> None:
    if sys.platform == "darwin":  # a plain fsync on macOS does not flush the drive's cache
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT):  # others mean unsupported
                raise
    os.fsync(descriptor)


def has_hole(descriptor: int) -> bool:
    """Whether the file has a hole, as after a write past its end. This moves the file position."""
    status = os.fstat(descriptor)
    if status.st_blocks * 512 >= status.st_size:  # SEEK_HOLE makes some file systems sync
        return False
    try:
        return os.lseek(descriptor, 0, os.SEEK_HOLE) < status.st_size
    except OSError:  # this file system does not support SEEK_HOLE
        return False


def set_direct(descriptor: int, direct: bool) -> None:
    """Turns direct writes on or off. Raises EINVAL if the file system does not support them."""
    fcntl.fcntl(descriptor, fcntl.F_SETFL, O_DIRECT if direct else 0)


def lock(descriptor: int, shared: bool) -> bool:
    """Takes a lock that lasts until the descriptor is closed.

    Returns False if it is already held.
    """
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:  # some cluster file systems have no locks
            raise
    return True


def file_system_of(path: str) -> str | None:
    """Returns the type of the file system that holds a resolved path. Only Linux can tell."""
    kinds = {}  # by mount point, where a later mount hides an earlier one
    for line in _from_proc("mounts").splitlines():
        _, point, kind, *_ = line.split(b" ")
        kinds[unescaped(point)] = os.fsdecode(kind)
    while path not in kinds and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return kinds.get(path)


# This process

HANGUPS: tuple[signal.Signals, ...] = (signal.SIGHUP,)  # what a closed terminal sends


def shell_quoted(word: str) -> str:
    """Quotes a word for a command that the user will type."""
    return shlex.quote(word)


def usable_cpus() -> int:
    """Returns how many CPUs this process may run on, or its CPU quota if that is lower."""
    if sys.platform == "linux":
        cpus = len(os.sched_getaffinity(0))
        return min(cpus, cpu_quota(_from_proc("cgroup"), _from_proc("mountinfo")) or cpus)
    return os.cpu_count() or 1


def most_descriptors() -> int:
    return os.sysconf("SC_OPEN_MAX")


def peak_memory() -> int:
    """Returns this process's peak resident memory in bytes. A child starts a new count."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def fetched_bytes() -> int | None:
    """Returns the bytes that this process has read from storage, not counting cache hits.

    Only Linux can tell.
    """
    counts = dict(line.split(b": ") for line in _from_proc("io").splitlines())
    return int(counts[b"read_bytes"]) if b"read_bytes" in counts else None


def address_space() -> int:
    """Returns the address space in use, in bytes. Returns 0 except on Linux, which can limit it."""
    pages = _from_proc("statm").split()
    return int(pages[0]) * resource.getpagesize() if pages else 0


def after_fork(call: Callable[[], None]) -> None:
    """Registers a function to be called in every forked child."""
    os.register_at_fork(after_in_child=call)


# A child process that may crash or hang

START_METHOD: Final = "fork"  # the fastest method that `multiprocessing` offers
# The child's exit statuses.
KILLED: tuple[int, ...] = (-signal.SIGKILL, -signal.SIGTERM)
TIMED_OUT = -signal.SIGVTALRM
_PR_SET_PDEATHSIG = 1


def start_python(arguments: list[str], env: dict[str, str], connection: socket) -> Popen[bytes]:
    """Starts a child that gets a copy of `connection`, has no stdout, and gets no Ctrl-C."""
    import subprocess  # slow to import, and few programs start a child

    return subprocess.Popen(
        [sys.executable, *arguments],
        stdin=connection.fileno(),
        stdout=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
    )


def connection_to_parent() -> socket:
    """Returns the connection in a child of `start_python`. Call it only once."""
    from socket import socket

    return socket(fileno=0)


def prepare_child() -> None:
    """Makes `limit_time` work whatever signal settings were inherited, and disables core dumps."""
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGVTALRM])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def end_with_parent() -> None:
    """Asks the system to kill this process when the thread that started it ends, if supported."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def limit_time(seconds: float) -> None:
    """Ends this process as `TIMED_OUT` after that much more CPU time. 0 lifts the limit."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def limit_memory(more: int) -> None:
    """Makes allocations fail once the address space has grown by `more` bytes."""
    if size := address_space():
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        most = 2**62 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_AS, (min(size + more, most), hard))


def _from_proc(name: str) -> bytes:
    """Reads a file in /proc/self. Returns no bytes if it is missing or a sandbox hides it."""
    unavailable = contextlib.suppress(FileNotFoundError, PermissionError)
    with unavailable, io.FileIO(f"/proc/self/{name}") as file:
        return file.readall()
    return b""
