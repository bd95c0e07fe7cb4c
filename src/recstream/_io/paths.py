"""Questions about a path that may be local, or a URL."""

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
_PORTLESS = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")  # so digits there start a password
_COLLAPSED = re.compile(rf"({'|'.join(_PORTLESS)}|hdfs):[/\\][^/]", re.IGNORECASE)


def path_text(path: object) -> str:
    """What a caller gave, checked. A URL that may hold a secret is refused, and not shown."""
    if not isinstance(path, (str, bytes, os.PathLike)) or not (text := os.fsdecode(path)):
        raise UsageError(f'path must name a file or a prefix, as "data/train", not {preview(path)}')
    if collapsed := _COLLAPSED.match(text):
        raise UsageError(f"{collapsed[1]}:// has lost a slash, as in a pathlib.Path; give a str")
    if not (match := _URL.fullmatch(text)):
        return os.path.expanduser(text)
    scheme, rest = match[1].lower(), match[2]
    if scheme == "file":
        return path_text(rest)
    if "::" in scheme or scheme in ("http", "https"):
        raise UsageError(f"{scheme}:// is no object store; give a URL such as s3://bucket/train")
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
    """`path` is resolved, and need not exist. Only Linux tells."""
    return not is_url(path) and (file_system_of(path) or "").partition(".")[0] == "fuse"


def split(path: str) -> tuple[str, str]:
    """The folder and the name. A bucket is a folder, and no name."""
    folder, name = os.path.split(path)
    return (path.rstrip("/"), "") if is_url(path) and not is_url(folder) else (folder, name)


def join(folder: str, name: str) -> str:
    """A URL has slashes on Windows too."""
    return posixpath.join(folder, name) if is_url(folder) else os.path.join(folder, name)


def absolute(path: str) -> str:
    return path.rstrip("/") if is_url(path) else os.path.abspath(path)


def resolved(path: str) -> str:
    return path.rstrip("/") if is_url(path) else os.path.realpath(path)


def folder_at(path: str) -> Folder:
    """With the name "", its methods also serve for a file."""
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
    """Of those that are files."""
    listed = cache(lambda folder: folder_at(folder).snapshot())
    found = {path: listed(split(path)[0]).identity(split(path)[1]) for path in paths}
    return {path: identity for path, identity in found.items() if identity}


def total_size(paths: Iterable[str]) -> int:
    paths = list(paths)
    found = identities(paths)
    return sum(found[path][0] for path in paths if path in found)


def files_matching(pattern: str) -> list[str]:
    """Sorted. A link to nothing counts, so that it is reported as missing."""
    if is_url(pattern):
        from recstream._io.remote.store import Store

        return Store(pattern).files_matching(pattern)
    return sorted(filter(is_file_or_lost, glob.glob(pattern, recursive=True)))


def is_file_or_lost(path: str) -> bool:
    return is_file(path) or (os.path.islink(path) and not os.path.exists(path))
