"""Every call to fsspec. Its drivers retry, page their listings, and split a large copy."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from recstream._storage.folder import Identity
from recstream.errors import _UsageError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_ERRNOS = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}
_ABOUT_CREDENTIALS = re.compile("Credential|Token|Profile|Refresh|Auth")  # in an error's type
# A URL's user and password, or its query, which may hold a signature.
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\w)\?[\w-]+=[^\s'\"]*")
_LONGEST_DETAIL = 300

# If a forked child let go of one, that would close connections which its parent is using.
# They are by their hashes, which fsspec makes of the process and the options.
_systems: dict[int, Any] = {}


class Store:
    """Its methods take whole URLs, and raise only `OSError`, with an `errno` and that URL."""

    def __init__(self, url: str) -> None:
        self._scheme = url.partition("://")[0]
        self._opened: tuple[int, Any] | None = None  # a forked child needs its own connections

    @property
    def _system(self) -> Any:
        if self._opened is None or self._opened[0] != os.getpid():
            self._opened = os.getpid(), _file_system(self._scheme)
        return self._opened[1]

    @contextlib.contextmanager
    def calling(self, url: str) -> Iterator[Any]:
        """Yields the file system."""
        system = self._system
        try:
            yield system
        except MemoryError:
            raise
        except Exception as error:
            raise _translated(error, url) from None  # the cause is not cleaned

    def entry(self, url: str) -> Identity | bool:
        """A file's identity, or else whether there is a folder."""
        try:
            with self.calling(url) as system:
                return _entry(system.info(url))
        except FileNotFoundError:
            return False

    def entries(self, url: str) -> dict[str, Identity | bool]:
        """By name, those in a folder."""
        if self.entry(url) is False:  # s3fs would go on to list all of the folder above
            return {}
        import fsspec  # only now, since `entry` says what to install if it is missing

        try:
            with self.calling(url) as system:
                start = fsspec.core.strip_protocol(url).rstrip("/") + "/"
                listed = system.ls(url, detail=True)
        except FileNotFoundError:
            return {}
        found = {each["name"][len(start) :].rstrip("/"): _entry(each) for each in listed}
        found.pop("", None)  # the object by which some tools stand for the folder itself
        return found

    def files_matching(self, pattern: str) -> list[str]:
        try:
            with self.calling(pattern) as system:
                found = system.glob(pattern, detail=True)
        except FileNotFoundError:
            return []
        files = (name for name, details in found.items() if details["type"] == "file")
        return sorted(f"{self._scheme}://{name.lstrip('/')}" for name in files)

    def get(self, url: str, start: int | None = None, stop: int | None = None) -> bytes:
        with self.calling(url) as system:
            return bytes(system.cat_file(url, start=start, end=stop))

    def put(self, url: str, data: bytes) -> None:
        with self.calling(url) as system:
            system.pipe_file(url, data)

    def copy(self, source: str, target: str) -> None:
        """Within the store. Not by `copy` or `mv`, which would take a name for a glob."""
        try:
            with self.calling(target) as system:
                system.cp_file(source, target)
        except OSError:
            self.abandon_uploads([target])
            raise

    def remove(self, url: str) -> None:
        with contextlib.suppress(FileNotFoundError), self.calling(url) as system:
            system.rm_file(url)

    def abandon_uploads(self, urls: Iterable[str]) -> None:
        """Those at or below `urls`, which S3 would keep and bill. It may not be allowed."""
        if not (urls := list(urls)):
            return
        with contextlib.suppress(OSError), self.calling(urls[0]) as system:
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


def _file_system(scheme: str) -> Any:
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        cure = f"recstream's extra `{_EXTRAS[scheme]}`" if scheme in _EXTRAS else "one"
        raise _UsageError(f"fsspec has no driver here for {scheme}://; install {cure}") from error
    try:
        # A cached listing would hide the work of other writers, and that of our own copies.
        system = fsspec.filesystem(scheme, use_listings_cache=False)
    except Exception as error:
        raise _translated(error, f"{scheme}://") from None
    _systems[hash(system)] = system
    return system


def _entry(details: dict[str, Any]) -> Identity | bool:
    # Some stores answer for an empty folder as for an object.
    if details["type"] == "directory" or "directory" in (details.get("ContentType") or ""):
        return True
    version = details.get("ETag") or details.get("generation") or details.get("etag") or ""
    return int(details["size"]), str(version).strip('"')


def _translated(error: Exception, url: str) -> OSError:
    kind = type(error).__name__
    detail = _SECRETS.sub("", str(getattr(error, "strerror", None) or error))[:_LONGEST_DETAIL]
    code = next((code for base, code in _ERRNOS.items() if isinstance(error, base)), errno.EIO)
    if code == errno.EIO and _ABOUT_CREDENTIALS.search(kind):
        code = errno.EACCES
    what, cure = {
        errno.ENOENT: ("The store has no such bucket or object", "check the URL"),
        errno.EACCES: ("The store refused", "check the credentials, and what they may do"),
        errno.EIO: ("The store failed or did not answer", "check it, and the network"),
    }[code]
    return OSError(code, f"{what} ({kind}: {detail}); {cure}", url)
