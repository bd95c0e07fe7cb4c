"""Objects, by way of fsspec. Its drivers retry, page their listings, and split a large copy."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from http import HTTPStatus
from typing import Any

from recstream._io.folder import Identity
from recstream._io.remote import drivers
from recstream._io.remote.failures import http_status, translated

# What drivers call that which changes when a file is replaced, the surest first.
_VERSIONS = ("ETag", "generation", "etag", "mtime", "modificationTime", "modify", "created")


class Store:
    """Its methods take whole URLs, and raise only `OSError`, with an `errno` and that URL."""

    def __init__(self, url: str) -> None:
        self._root = drivers.root_of(url)
        self._opened: tuple[int, Any] | None = None  # a forked child needs its own connections

    @property
    def _system(self) -> Any:
        if self._opened is None or self._opened[0] != os.getpid():
            self._opened = os.getpid(), drivers.connect(self._root)
        return self._opened[1]

    @contextlib.contextmanager
    def calling(self, url: str, writing: bool = True) -> Iterator[Any]:
        """Yields the file system. Only the one for `writing` can make objects in any bucket."""
        system = self._system
        try:
            yield drivers.for_writing(system, self._root) if writing else system
        except MemoryError:
            raise
        except Exception as error:
            raise translated(error, url) from None  # the cause is not cleaned

    def entry(self, url: str) -> Identity | bool:
        """A file's identity, or else whether there is a folder."""
        try:
            with self.calling(url, writing=False) as system:
                return _entry(system.info(drivers.path_of(system, url)))
        except FileNotFoundError:
            return False

    def entries(self, url: str) -> dict[str, Identity | bool]:
        """By name, those in a folder."""
        if self.entry(url) is False:  # s3fs would go on to list all of the folder above
            return {}
        try:
            with self.calling(url, writing=False) as system:
                path = drivers.path_of(system, url)
                listed = system.ls(path, detail=True)
        except FileNotFoundError:
            return {}
        start = len(f"{path}/".lstrip("/"))
        found = {each["name"].strip("/")[start:]: _entry(each) for each in listed}
        found.pop("", None)  # the object by which some tools stand for the folder itself
        return found

    def files_matching(self, pattern: str) -> list[str]:
        try:
            with self.calling(pattern, writing=False) as system:
                found = system.glob(drivers.path_of(system, pattern), detail=True)
        except FileNotFoundError:
            return []
        files = (name for name, details in found.items() if details["type"] == "file")
        return sorted(drivers.url_of(system, self._root, name) for name in files)

    def get(self, url: str, start: int | None = None, stop: int | None = None) -> bytes:
        with self.calling(url, writing=False) as system:
            try:
                return drivers.get(system, url, start, stop)
            except Exception as error:  # what it calls a bad request, the other may be able to read
                bad = http_status(error) == HTTPStatus.BAD_REQUEST
                if not bad or (other := drivers.for_writing(system, self._root)) is system:
                    raise
            return drivers.get(other, url, start, stop)

    def put(self, url: str, data: bytes) -> None:
        with self.calling(url) as system:
            system.pipe_file(url, data)

    def copy(self, source: str, target: str, stream: Callable[[str, str, int], None]) -> None:
        """Returns once `target` is whole. A store that has no copy moves it, or else `stream`s."""
        if isinstance(original := self.entry(source), bool):
            raise FileNotFoundError(errno.ENOENT, "No such object", source)
        size = original[0]
        try:
            with self.calling(target) as system:
                done = drivers.copy(system, source, target, size)
        except OSError:
            self.abandon_uploads([target])
            raise
        if not done:
            stream(source, target, size)
        elif isinstance(entry := self.entry(target), bool) or entry[0] != size:
            if self.entry(source) == original:
                self.remove(target)
            problem = f"The store copied {size:,} bytes, and does not have them; check it"
            raise OSError(errno.EIO, problem, target)

    def remove(self, url: str) -> None:
        with contextlib.suppress(FileNotFoundError), self.calling(url, writing=False) as system:
            system.rm_file(url)

    def abandon_uploads(self, urls: Iterable[str]) -> None:
        """Those at or below `urls`, which S3 would keep and bill. It may not be allowed."""
        if not (urls := list(urls)):
            return
        with contextlib.suppress(OSError), self.calling(urls[0], writing=False) as system:
            # s3fs does not document `call_s3`, but its own way to list uploads takes no prefix.
            if not hasattr(system, "call_s3"):
                return
            bucket, keys = system.split_path(urls[0])[0], [system.split_path(u)[1] for u in urls]
            prefix = os.path.commonprefix(keys)  # noqa: RUF071, since S3's is by the letter too
            folders = tuple(f"{key}/" for key in keys)
            found = system.call_s3("list_multipart_uploads", Bucket=bucket, Prefix=prefix)
            for upload in found.get("Uploads", ()):
                if f"{upload['Key']}/".startswith(folders):
                    which = {"Key": upload["Key"], "UploadId": upload["UploadId"]}
                    system.call_s3("abort_multipart_upload", Bucket=bucket, **which)


def _entry(details: dict[str, Any]) -> Identity | bool:
    # Some stores answer for an empty folder as for an object.
    if details["type"] == "directory" or "directory" in (details.get("ContentType") or ""):
        return True
    version = next(filter(None, map(details.get, _VERSIONS)), "")
    if isinstance(version, datetime):  # a driver may list as a number what it gives alone as this
        version = version.timestamp()
    return int(details["size"]), str(version).strip('"')
