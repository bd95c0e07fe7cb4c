"""Operations on a path that may be either local or a URL."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Iterable
from functools import cache

from recstream._io.folder import Folder, Identity
from recstream._io.local import LocalFolder
from recstream._platform import file_system_of
from recstream._wording import preview, printable
from recstream.errors import UsageError

_URL = re.compile(r"([a-z][a-z0-9+]+(?:::[a-z0-9+]+)*)://(.*)", re.IGNORECASE | re.DOTALL)
_PASSWORD = re.compile(r"[^/:]*:[^@]*@|[^?]*\?.*=", re.DOTALL)
_HOST_AND_PORT = re.compile(r"\A([^/:@?]+@)?([^/:@?]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}(?=/)")
_PORTLESS = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")  # digits after ":" are a password
_COLLAPSED = re.compile(rf"({'|'.join(_PORTLESS)}|hdfs):[/\\][^/]", re.IGNORECASE)


def path_text(path: object) -> str:
    """Validates a caller's path and returns it as text.

    A URL that may contain a secret raises `UsageError`, and the message does not show the URL.
    """
    if not isinstance(path, (str, bytes, os.PathLike)) or not (text := os.fsdecode(path)):
        raise UsageError(f'path must be a file or a prefix like "data/train", not {preview(path)}')
    if collapsed := _COLLAPSED.match(text):
        raise UsageError(f"{collapsed[1]}:// has lost a slash, as in a pathlib.Path; give a str")
    if not (match := _URL.fullmatch(text)):
        return os.path.expanduser(text)
    scheme, rest = match[1].lower(), match[2]
    if scheme == "file":
        return path_text(rest)
    if "::" in scheme or scheme in ("http", "https"):
        raise UsageError(f"{scheme}:// is not an object store; give a URL like s3://bucket/train")
    if _PASSWORD.match(rest if scheme in _PORTLESS else _HOST_AND_PORT.sub("", rest)):
        raise UsageError(
            f"the {scheme}:// URL has a password or options in it; leave those out, and set them "
            "in storage_options, the environment or fsspec's configuration"
        )
    if {"", ".", ".."} & set(rest.removesuffix("/").split("/")):
        raise UsageError(
            f"{printable(text)} has an empty name or dots between its slashes; "
            f"give a URL such as {scheme}://bucket/train"
        )
    return f"{scheme}://{rest}"


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_on_fuse(path: str) -> bool:
    """Whether a resolved path, which need not exist, is on a FUSE mount. Only Linux can tell."""
    return not is_url(path) and (file_system_of(path) or "").partition(".")[0] == "fuse"


def split(path: str) -> tuple[str, str]:
    """Splits a path into its folder and its name. A bucket alone is a folder with an empty name."""
    folder, name = os.path.split(path)
    return (path.rstrip("/"), "") if is_url(path) and not is_url(folder) else (folder, name)


def join(folder: str, name: str) -> str:
    """Joins a folder and a name. A URL uses forward slashes on Windows too."""
    return posixpath.join(folder, name) if is_url(folder) else os.path.join(folder, name)


def absolute(path: str) -> str:
    return path.rstrip("/") if is_url(path) else os.path.abspath(path)


def resolved(path: str) -> str:
    return path.rstrip("/") if is_url(path) else os.path.realpath(path)


def folder_at(path: str) -> Folder:
    """Returns the `Folder` for a path. If the path is a file, pass the name "" to its methods."""
    if not is_url(path):
        return LocalFolder(path)
    from recstream._io.remote.bucket import Bucket

    return Bucket(path.rstrip("/"))


def is_file(path: str) -> bool:
    return folder_at(path).size("") is not None if is_url(path) else os.path.isfile(path)


def is_folder(path: str) -> bool:
    return folder_at(path).is_folder("") if is_url(path) else os.path.isdir(path)


def size_of(path: str) -> int:
    return (folder_at(path).size("") or 0) if is_url(path) else os.path.getsize(path)


def identities(paths: Iterable[str]) -> dict[str, Identity]:
    """Returns the identity of each path that is a file."""
    listed = cache(lambda folder: folder_at(folder).snapshot())
    found = {path: listed(split(path)[0]).identity(split(path)[1]) for path in paths}
    return {path: identity for path, identity in found.items() if identity}


def total_size(paths: Iterable[str]) -> int:
    paths = list(paths)
    found = identities(paths)
    return sum(found[path][0] for path in paths if path in found)


def files_matching(pattern: str) -> list[str]:
    """Returns the sorted matches.

    Broken links are included, so that they are reported as missing.
    """
    if is_url(pattern):
        from recstream._io.remote.store import Store

        return Store(pattern).files_matching(pattern)
    return sorted(filter(is_file_or_lost, glob.glob(pattern, recursive=True)))


def is_file_or_lost(path: str) -> bool:
    return is_file(path) or (os.path.islink(path) and not os.path.exists(path))
