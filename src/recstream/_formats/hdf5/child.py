"""Runs h5py in a child process, since a damaged file can crash or hang the HDF5 library.

Each reading process has one child, started when first needed and shared by its threads. The child
exits when its connection closes. `multiprocessing` is not used, because it cannot start a child
from a daemonic worker.
"""

from __future__ import annotations

import atexit
import errno
import os
import sys
import threading
from typing import Any

from recstream import _platform
from recstream._formats.hdf5 import wire
from recstream._formats.hdf5.protocol import CURE, Fault
from recstream._io.source import OpenFile

# The CPU time allowed for any step, plus more for its size. Waiting for a disk does not count.
_SECONDS = 5.0
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from recstream._formats.hdf5.library.serving import serve; serve()"
)


class _Child:
    def __init__(self) -> None:
        self.used = False
        self.connection, theirs = wire.connected_pair()
        with theirs:
            env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
            self.process = _platform.start_python(
                ["-c", _PROGRAM, *map(str, sys.path)], env, theirs
            )

    def exchange(
        self, request: object, file: OpenFile | None
    ) -> tuple[Any, Exception | None] | None:
        """Returns a result and an error, or None if the process has exited."""
        try:
            if not self.used:
                wire.receive(self.connection)  # it has started, so any crash is due to the file
                self.used = True
            wire.send(self.connection, wire.encode(request))
            while isinstance(wanted := wire.receive(self.connection), range):
                assert file is not None
                wire.send(self.connection, wire.encode(file.read_at(wanted.start, len(wanted))))
            reply: tuple[Any, Exception | None] = wanted
        except (EOFError, ConnectionError):
            return None
        return reply


_lock = threading.Lock()  # held for a whole exchange, and guards `_child`
_child: _Child | None = None


def ask(job: str, path: str, *arguments: object, file: OpenFile | None = None) -> Any:
    """Runs one of `library.serving.JOBS` on a file. Raises `Fault` or `OSError`.

    If `path` is a `wire.RemotePath`, the child requests each byte range, which is read from `file`.
    """
    global _child
    with _lock:
        while True:
            if _child and _child.process.poll() is not None:
                stop()
            child = _child = _child or _Child()
            fresh = not child.used
            try:
                reply = child.exchange((job, path, arguments, _SECONDS), file)
            except BaseException:  # such as Ctrl-C: the next request must not get this reply
                stop()
                raise
            if reply is not None:
                break
            stop()
            status = child.process.returncode
            # A crash may be a delayed effect of another file, so confirm it in a fresh process.
            if fresh or status == _platform.TIMED_OUT:
                raise _cause_of_end(status, child.used, path)
    result, error = reply
    if error:
        raise error
    return result


@atexit.register
def stop() -> None:
    global _child
    child, _child = _child, None
    if child:
        child.process.kill()  # does not change the status of a process that is already exiting
        child.process.wait()
        child.connection.close()


def _cause_of_end(status: int, started: bool, path: str) -> Exception:
    if not started or status in _platform.KILLED:
        what = "was killed" if started else f"could not be started with {sys.executable}"
        return OSError(errno.ECHILD, f"The process that runs h5py {what}", path)
    verb = "loop forever" if status == _platform.TIMED_OUT else "crash"
    return Fault(f"it is damaged in a way that makes the HDF5 library {verb}; {CURE}", fatal=True)


def _disown() -> None:
    global _lock, _child
    if _child:
        _child.connection.close()
        _child.process.returncode = 0  # the forked process cannot wait for its parent's child
    _lock, _child = threading.Lock(), None


_platform.after_fork(_disown)
