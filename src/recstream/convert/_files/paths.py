"""The paths that a user gives for a source, and for the files that describe it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from recstream._writer.options import in_order
from recstream.errors import UsageError

PathLike = str | os.PathLike[str]


def one_or_more(src: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [src] if isinstance(src, (str, os.PathLike)) else in_order("src", src)


def absolute(path: PathLike) -> Path:
    """Returns an absolute path with `~` expanded.

    The error for a URL omits it, to hide passwords.
    """
    if "://" in os.fspath(path):
        raise UsageError("a source cannot be a URL; copy or mount it, and give a local path")
    return Path(os.path.expanduser(path)).absolute()


def below(root: str | Path, name: str) -> str:
    """Returns the path of a listed file. With Windows' long-path prefix, "/" is not a separator."""
    return os.path.join(root, name.replace("/", os.sep))
