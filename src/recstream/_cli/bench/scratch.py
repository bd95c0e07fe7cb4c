"""Checks the folder to measure, and keeps all output in a temporary folder that is removed."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from rich.filesize import decimal

from recstream import _platform
from recstream._cli.bench import signals
from recstream._cli.bench.results import Place
from recstream._io import space
from recstream.errors import UsageError

_LEAST_FREE = 100_000_000
_WRITABLE = "Name a folder that you may write to, on the file system to measure"
_CURES = space.CURES | {
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), _WRITABLE),
    errno.ENOSPC: "Free some space, or name another folder",
}


def examine(folder: str) -> Place:
    """Describes `folder`. Raises an error if it is not a folder or has too little free space."""
    if not os.path.isdir(folder):
        what = "is not a folder" if os.path.exists(folder) else "does not exist"
        raise UsageError(
            f"{folder or repr('')} {what}. Name a folder on the file system to measure"
        )
    with _explained(folder):
        free = shutil.disk_usage(folder).free
        path = os.path.realpath(folder)
    if free < _LEAST_FREE:
        lack = f"{decimal(free)} free, and measuring needs {decimal(_LEAST_FREE)}"
        raise OSError(errno.ENOSPC, f"{lack}. {_CURES[errno.ENOSPC]}", folder)
    return Place(path, _platform.file_system_of(path), free)


def most_bytes(place: Place) -> int:
    """Returns the maximum size of a run. Only one run is on disk at a time."""
    return min(place.free // 4, 128_000_000 if place.in_memory else 512_000_000)


@contextmanager
def scratch_in(folder: str) -> Iterator[str]:
    path = None
    with _explained(folder), signals.hangup_terminating():
        try:
            with signals.held():
                path = tempfile.mkdtemp(prefix="recstream-bench-", dir=folder)
            yield path
        finally:
            with signals.held():
                if path is not None:
                    shutil.rmtree(path)


@contextmanager
def _explained(folder: str) -> Iterator[None]:
    """Rewrites an `OSError` to name `folder`, because the file that it names will be deleted."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        cure = f". {_CURES[error.errno]}" if error.errno in _CURES else ""
        raise OSError(error.errno, os.strerror(error.errno) + cure, folder) from error
