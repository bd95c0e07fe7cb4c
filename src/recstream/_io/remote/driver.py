"""The generic driver, which uses only what fsspec offers for every object store.

Each subclass adds the features of one kind of store.
"""

from __future__ import annotations

import contextlib
from datetime import datetime
from typing import Any

from recstream._io.folder import Identity
from recstream._io.remote.transfers import Streamed, Streams, Transfer

# A file's identity, or True for a folder, or False if there is neither.
Entry = Identity | bool

# The keys under which drivers report a file's version, with the most reliable first.
_VERSIONS = ("ETag", "generation", "etag", "mtime", "modificationTime", "modify", "created")

# Keeps every file system alive. If a forked child released one, that would close connections which
# its parent is using. The key is fsspec's hash, which covers the process and the options.
_systems: dict[int, Any] = {}


class Driver:
    """Makes requests to a store. Methods accept full URLs, and raise the file system's own errors.

    An `exclusive` write fails if the object exists. Callers request such a write only after `touch`
    has reported that the store supports it.
    """

    def __init__(self, kind: Any, root: str, options: dict[str, Any]) -> None:
        self.root = root
        self.system = kept(kind(**options))

    def entry(self, url: str) -> Entry:
        return entry_of(self.system.info(self._path(url)))

    def file(self, url: str) -> Entry:
        """Like `entry`, for a caller that does not need to detect a folder."""
        return self.entry(url)

    def identity(self, url: str) -> Identity | None:
        with contextlib.suppress(FileNotFoundError):
            if not isinstance(entry := self.file(url), bool):
                return entry
        return None

    def is_folder(self, url: str) -> bool:
        return self.entry(url) is True

    def entries(self, url: str) -> dict[str, Entry]:
        """Returns a folder's entries, by name."""
        self.entry(url)  # raises if missing; `ls` might list the whole parent folder instead
        return self._by_name(url, self.system.ls(self._path(url), detail=True))

    def files_below(self, url: str) -> dict[str, Entry]:
        """Returns the files at any depth below a folder, by relative name."""
        return self._by_name(url, self.system.find(self._path(url), detail=True).values())

    def files_matching(self, pattern: str) -> list[str]:
        found = self.system.glob(self._path(pattern), detail=True)
        return [self._url(name) for name, details in found.items() if details["type"] == "file"]

    def get(self, url: str, start: int | None, stop: int | None) -> tuple[bytes, Identity | None]:
        """Returns the bytes, and the object's identity if the response includes it."""
        return bytes(self.system.cat_file(url, start=start, end=stop)), None

    def touch(self, url: str) -> bool:
        """Makes an empty object. Returns whether the store has conditional writes."""
        self.put(url, b"", exclusive=False)
        return False

    def put(self, url: str, data: bytes, exclusive: bool) -> None:
        self._for_writing().pipe_file(url, data, **{"mode": "create"} if exclusive else {})

    def upload(self, url: str, chunk_size: int, streams: Streams, exclusive: bool) -> Transfer:
        mode = "xb" if exclusive else "wb"
        return Streamed(self._for_writing().open(url, mode, block_size=chunk_size))

    def copies_by_version(self) -> bool:
        """Whether `copy` can require a source `version`, given a store with conditional writes."""
        return False

    def copy(self, source: str, target: str, size: int, version: object = None) -> bool:
        """Copies or moves an object within the store. Returns False if the store can do neither."""
        system = self._for_writing()
        try:
            system.cp_file(source, target)  # `copy` and `mv` would treat a name as a glob
        except NotImplementedError:
            if not hasattr(system, "mv_file"):
                return False
            try:
                system.mv_file(source, target)
            except NotImplementedError:
                return False
        return True

    def remove(self, url: str) -> None:
        self.system.rm_file(url)

    def abandon_uploads(self, urls: list[str]) -> None:
        """Aborts unfinished uploads at or below `urls`, if the store would keep and bill them."""

    def _for_writing(self) -> Any:
        return self.system

    def _by_name(self, url: str, listed: Any) -> dict[str, Entry]:
        start = len(f"{self._path(url)}/".lstrip("/"))
        found = {each["name"].strip("/")[start:]: entry_of(each) for each in listed}
        found.pop("", None)  # some tools create a marker object for the folder itself
        return found

    def _path(self, url: str) -> str:
        """Strips the scheme. Given a full URL, some drivers treat a glob's `?` as a query."""
        top: str = self.system._strip_protocol(f"{self.root}/x").removesuffix("x")
        return (top + url[len(self.root) + 1 :]).rstrip("/") or top

    def _url(self, path: str) -> str:
        """Converts a path that a glob matched to a URL."""
        top, path = f"{self._path(self.root)}/".lstrip("/"), path.lstrip("/")
        if path.startswith(top):
            return f"{self.root}/{path[len(top) :]}"
        return f"{self.root.partition('://')[0]}://{path}"  # the bucket's name was a glob too


class Arrow(Driver):
    """One of pyarrow's file systems, such as HDFS."""

    def get(self, url: str, start: int | None, stop: int | None) -> tuple[bytes, Identity | None]:
        # Without `seekable`, a range from 0 would open a stream that cannot seek, and then seek.
        return bytes(self.system.cat_file(url, start=start, end=stop, seekable=True)), None


def kept(system: Any) -> Any:
    _systems[hash(system)] = system
    return system


def entry_of(details: dict[str, Any]) -> Entry:
    # Some stores describe an empty folder as if it were an object.
    if details["type"] == "directory" or "directory" in (details.get("ContentType") or ""):
        return True
    version = next(filter(None, map(details.get, _VERSIONS)), "")
    if isinstance(version, datetime):  # a driver's listing may give the same time as a number
        version = version.timestamp()
    return int(details["size"]), str(version).strip('"')
