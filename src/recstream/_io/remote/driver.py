"""What fsspec offers of any store. A subclass uses what one kind of store has besides."""

from __future__ import annotations

import contextlib
from datetime import datetime
from typing import Any

from recstream._io.folder import Identity
from recstream._io.remote.transfers import Streamed, Streams, Transfer

# A file's identity, or else whether there is a folder.
Entry = Identity | bool

# What drivers call that which changes when a file is replaced, the surest first.
_VERSIONS = ("ETag", "generation", "etag", "mtime", "modificationTime", "modify", "created")

# If a forked child let go of one, that would close connections which its parent is using.
# They are by their hashes, which fsspec makes of the process and the options.
_systems: dict[int, Any] = {}


class Driver:
    """Its methods take whole URLs, and raise whatever the file system does.

    An `exclusive` write fails if the object exists. It is only asked of a driver whose `touch` has
    said that the store can do that.
    """

    def __init__(self, kind: Any, root: str, options: dict[str, Any]) -> None:
        self.root = root
        self.system = kept(kind(**options))

    def entry(self, url: str) -> Entry:
        return entry_of(self.system.info(self._path(url)))

    def file(self, url: str) -> Entry:
        """As `entry`, for a caller who has no use for a folder."""
        return self.entry(url)

    def identity(self, url: str) -> Identity | None:
        with contextlib.suppress(FileNotFoundError):
            if not isinstance(entry := self.file(url), bool):
                return entry
        return None

    def is_folder(self, url: str) -> bool:
        return self.entry(url) is True

    def entries(self, url: str) -> dict[str, Entry]:
        """By name, those in a folder."""
        self.entry(url)  # if it is missing, a driver may go on to list all of the folder above
        return self._by_name(url, self.system.ls(self._path(url), detail=True))

    def files_below(self, url: str) -> dict[str, Entry]:
        """At any depth, by their names from there."""
        return self._by_name(url, self.system.find(self._path(url), detail=True).values())

    def files_matching(self, pattern: str) -> list[str]:
        found = self.system.glob(self._path(pattern), detail=True)
        return [self._url(name) for name, details in found.items() if details["type"] == "file"]

    def get(self, url: str, start: int | None, stop: int | None) -> tuple[bytes, Identity | None]:
        """With the identity of the object that they came from, if the answer tells it."""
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
        """Whether, in a store with conditional writes, `copy` can insist on a `version`."""
        return False

    def copy(self, source: str, target: str, size: int, version: object = None) -> bool:
        """By the store's own means, which may be a move. False if it has none."""
        system = self._for_writing()
        try:
            system.cp_file(source, target)  # `copy` and `mv` would take a name for a glob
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
        """Those at or below `urls`, if the store would keep them and bill for them."""

    def _for_writing(self) -> Any:
        return self.system

    def _by_name(self, url: str, listed: Any) -> dict[str, Entry]:
        start = len(f"{self._path(url)}/".lstrip("/"))
        found = {each["name"].strip("/")[start:]: entry_of(each) for each in listed}
        found.pop("", None)  # the object by which some tools stand for the folder itself
        return found

    def _path(self, url: str) -> str:
        """Given a whole URL, some drivers would take the `?` of a glob for the start of a query."""
        top: str = self.system._strip_protocol(f"{self.root}/x").removesuffix("x")
        return (top + url[len(self.root) + 1 :]).rstrip("/") or top

    def _url(self, path: str) -> str:
        """For a path that a glob has found."""
        top, path = f"{self._path(self.root)}/".lstrip("/"), path.lstrip("/")
        if path.startswith(top):
            return f"{self.root}/{path[len(top) :]}"
        return f"{self.root.partition('://')[0]}://{path}"  # the bucket's name was a glob too


class Arrow(Driver):
    """One of pyarrow's file systems, such as HDFS."""

    def get(self, url: str, start: int | None, stop: int | None) -> tuple[bytes, Identity | None]:
        # For a range from 0, it would open a stream that cannot seek, and seek.
        return bytes(self.system.cat_file(url, start=start, end=stop, seekable=True)), None


def kept(system: Any) -> Any:
    _systems[hash(system)] = system
    return system


def entry_of(details: dict[str, Any]) -> Entry:
    # Some stores answer for an empty folder as for an object.
    if details["type"] == "directory" or "directory" in (details.get("ContentType") or ""):
        return True
    version = next(filter(None, map(details.get, _VERSIONS)), "")
    if isinstance(version, datetime):  # a driver may list as a number what it gives alone as this
        version = version.timestamp()
    return int(details["size"]), str(version).strip('"')
