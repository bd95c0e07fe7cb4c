"""The driver for S3, which makes its own API calls for speed.

s3fs would make these calls one at a time, or would make several calls where one is enough. The
calls go through s3fs's undocumented `call_s3`, which applies its retries and the user's options.
"""

from __future__ import annotations

import contextlib
import io
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from typing import Any

from recstream._io.folder import MOST_CHUNKS, Identity
from recstream._io.remote import overlap
from recstream._io.remote.driver import Driver, Entry, entry_of
from recstream._io.remote.failures import http_status, is_conflict
from recstream._io.remote.transfers import Chunked, Multipart, Streams, Transfer

_COPY_CHUNK = 64 * 2**20
_CONNECTIONS = 2 * overlap.MOST_AT_ONCE  # botocore's default is 10
_READ_SECONDS = 60  # s3fs's default is 15, and a copy in a busy store may take longer
# These retries wait for 15 seconds in total, on average. botocore's defaults may give up on a
# restarting server within 0.1 seconds, and its newer modes ration each client's retries.
_RETRIES = {"mode": "legacy", "max_attempts": 5}
_ABOUT_RETRIES = {"AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE"}
_UNKNOWN_HEADER = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_IMPLEMENTED)


class S3(Driver):
    def __init__(self, kind: Any, root: str, options: dict[str, Any]) -> None:
        from fsspec.config import apply_config

        options = apply_config(kind, options)
        usual = {
            "max_pool_connections": _CONNECTIONS,
            "read_timeout": max(kind.read_timeout, _READ_SECONDS),
        }
        usual |= {} if _ABOUT_RETRIES & os.environ.keys() else {"retries": dict(_RETRIES)}
        config = usual | (options.get("config_kwargs") or {})
        super().__init__(kind, root, {**options, "config_kwargs": config})

    def call(self, method: str, url: str, **arguments: Any) -> Any:
        return self.system.call_s3(method, self.system.req_kw, **self._place(url), **arguments)

    def rewind_for_retries(self) -> None:
        """Rewinds a chunk before each try. s3fs would retry from the stream's last position."""
        from fsspec.asyn import sync

        async def register() -> None:
            await self.system.set_session()
            events = (await self.system.get_s3(self._place(self.root)["Bucket"])).meta.events
            events.register("before-parameter-build.s3.UploadPart", _rewind, unique_id=__name__)

        sync(self.system.loop, register)

    def file(self, url: str) -> Entry:
        if not self._place(url)["Key"]:
            return self.entry(url)
        answer = self.call("head_object", url)
        return entry_of({**answer, "type": "file", "size": answer["ContentLength"]})

    def is_folder(self, url: str) -> bool:
        """Most queried folders do not exist, so this checks for that first, in one request."""
        if key := self._place(url)["Key"]:
            page = self.call(
                "list_objects_v2", self.root, Prefix=f"{key}/", MaxKeys=1, Delimiter="/"
            )
            if not (page.get("Contents") or page.get("CommonPrefixes") or page.get("IsTruncated")):
                return False
        return super().is_folder(url)

    def entries(self, url: str) -> dict[str, Entry]:
        return self._listed(url, Delimiter="/")

    def files_below(self, url: str) -> dict[str, Entry]:
        return self._listed(url)

    def get(self, url: str, start: int | None, stop: int | None) -> tuple[bytes, Identity | None]:
        from fsspec.asyn import sync

        wanted = {} if stop is None else {"Range": f"bytes={start or 0}-{stop - 1}"}
        answer = self.call("get_object", url, **wanted)
        try:
            data = sync(self.system.loop, _read, answer["Body"])
        except Exception:  # the response was truncated, and only s3fs's own read retries that
            return super().get(url, start, stop)
        size = (answer.get("ContentRange") or "").rpartition("/")[2]
        is_told = size.isdecimal() and answer.get("ETag")
        return data, (int(size), answer["ETag"].strip('"')) if is_told else None

    def touch(self, url: str) -> bool:
        """Also tests conditional writes, since S3-compatible servers may ignore or reject them."""
        super().touch(url)
        try:
            self.put(url, b"", exclusive=True)
        except Exception as error:
            if is_conflict(error):
                return True
            if http_status(error) not in _UNKNOWN_HEADER:
                raise
        return False

    def put(self, url: str, data: bytes, exclusive: bool) -> None:
        self.call("put_object", url, Body=data, **_unless_it_exists(exclusive))

    def upload(self, url: str, chunk_size: int, streams: Streams, exclusive: bool) -> Transfer:
        put = partial(self.put, url, exclusive=exclusive)
        return Chunked(_Parts(self, url, exclusive), put, chunk_size, streams)

    def copies_by_version(self) -> bool:
        return True

    def copy(self, source: str, target: str, size: int, version: object = None) -> bool:
        # SeaweedFS fails any condition on a multipart source, which has a dash in its ETag.
        if size > _COPY_CHUNK or (size and "-" in str(version)):
            self._copy_chunks(source, target, size, version)
            return True
        copy = partial(self.call, "copy_object", target, CopySource=self._place(source))
        condition = {"CopySourceIfMatch": f'"{version}"'} if version else {}
        _on_condition(copy, condition, lambda: self.identity(source) == (size, version))
        return True

    def abandon_uploads(self, urls: list[str]) -> None:
        keys = {self._place(url)["Key"] for url in urls}
        prefix = os.path.commonprefix(list(keys))  # noqa: RUF071, as S3 matches by character too
        markers = {"KeyMarker": "NextKeyMarker", "UploadIdMarker": "NextUploadIdMarker"}
        pages = self._pages("list_multipart_uploads", markers, Prefix=prefix)
        found = [upload for page in pages for upload in page.get("Uploads", ())]

        def abandon(upload: dict[str, str]) -> None:
            steps, url = upload["Key"].split("/"), f"{self.root}/{upload['Key']}"
            if any("/".join(steps[: n + 1]) in keys for n in range(len(steps))):
                with contextlib.suppress(FileNotFoundError):
                    self.call("abort_multipart_upload", url, UploadId=upload["UploadId"])

        overlap.each(abandon, found)

    def _copy_chunks(self, source: str, target: str, size: int, version: object) -> None:
        """Copies an object in chunks.

        With `version`, the source must still have that version. The copy then replaces only the
        target that existed when the copy began.
        """
        replaced = self.identity(target) if version else None
        condition = (
            {"IfMatch": f'"{replaced[1]}"'} if replaced else _unless_it_exists(bool(version))
        )
        starts = range(0, size, max(_COPY_CHUNK, -(-size // MOST_CHUNKS)))
        parts = _Parts(self, target)

        def copy(index: int) -> None:
            span = f"bytes={starts[index]}-{min(starts[index] + starts.step, size) - 1}"
            which = {"CopySourceRange": span} if len(starts) > 1 else {}
            parts.copy(index + 1, CopySource=self._place(source), **which)

        try:
            overlap.each(copy, range(len(starts)))
            if version and self.file(source) != (size, version):
                raise FileExistsError
            complete = partial(parts.complete, len(starts))
            _on_condition(complete, condition, lambda: self.identity(target) == replaced)
        except BaseException:
            with contextlib.suppress(Exception):
                parts.abort()
            raise

    def _place(self, url: str) -> dict[str, str]:
        bucket, key, _ = self.system.split_path(url)
        return {"Bucket": bucket, "Key": key}

    def _listed(self, url: str, **arguments: str) -> dict[str, Entry]:
        prefix, found = f"{self._place(url)['Key']}/".lstrip("/"), dict[str, Entry]()
        markers = {"ContinuationToken": "NextContinuationToken"}
        for page in self._pages("list_objects_v2", markers, Prefix=prefix, **arguments):
            for folder in page.get("CommonPrefixes", ()):
                found.setdefault(folder["Prefix"][len(prefix) : -1], True)
            for file in page.get("Contents", ()):
                if (name := file["Key"][len(prefix) :]).endswith("/"):
                    found.setdefault(name[:-1], True)
                else:
                    found[name] = entry_of({**file, "type": "file", "size": file["Size"]})
        found.pop("", None)
        return found

    def _pages(self, method: str, markers: dict[str, str], **arguments: str) -> Iterator[Any]:
        """Yields a listing's pages. `markers` maps each paging argument to its response key."""
        while True:
            yield (page := self.call(method, self.root, **arguments))
            further = {name: page[key] for name, key in markers.items() if page.get(key)}
            if not (page.get("IsTruncated") and further):
                return
            arguments |= further


class _Parts(Multipart):
    """A multipart upload. It is created with the first chunk, so that the caller does not wait."""

    def __init__(self, driver: S3, url: str, exclusive: bool = False) -> None:
        self._driver, self._url, self._exclusive = driver, url, exclusive
        self._beginning = threading.Lock()
        self._upload: dict[str, str] = {}  # the response that created the upload
        self._parts: dict[int, dict[str, Any]] = {}

    def send(self, number: int, chunk: io.BytesIO) -> None:
        self._driver.rewind_for_retries()
        self._note(number, self._call("upload_part", PartNumber=number, Body=chunk))

    def copy(self, number: int, **source: Any) -> None:
        answer = self._call("upload_part_copy", PartNumber=number, **source)
        self._note(number, answer["CopyPartResult"])

    def complete(self, count: int, **condition: str) -> None:
        parts = {"Parts": [self._parts[number + 1] for number in range(count)]}
        condition |= _unless_it_exists(self._exclusive)
        self._call("complete_multipart_upload", MultipartUpload=parts, **condition)

    def abort(self) -> None:
        if self._upload:
            with contextlib.suppress(FileNotFoundError):
                self._call("abort_multipart_upload")

    def _call(self, method: str, **arguments: Any) -> Any:
        with self._beginning:
            self._upload = self._upload or self._driver.call("create_multipart_upload", self._url)
        return self._driver.call(method, self._url, UploadId=self._upload["UploadId"], **arguments)

    def _note(self, number: int, answer: dict[str, Any]) -> None:
        """Records a chunk's ETag.

        If the user's options chose a checksum algorithm, the chunk's checksum is recorded too,
        because completing the upload needs it.
        """
        keys = ("ETag", f"Checksum{self._upload.get('ChecksumAlgorithm')}")
        self._parts[number] = {"PartNumber": number} | {k: answer[k] for k in keys if k in answer}


def _on_condition(
    call: Callable[..., object], condition: dict[str, str], holds: Callable[[], bool]
) -> None:
    """Makes a conditional call, and repeats it unconditionally if it was wrongly rejected.

    A server with broken or missing support for conditions must not prevent publishing. `holds`
    checks the condition on the client.
    """
    try:
        call(**condition)
    except Exception as error:
        is_refused = is_conflict(error) or http_status(error) == HTTPStatus.NOT_IMPLEMENTED
        if not (condition and is_refused and holds()):
            raise
        call()


def _rewind(params: dict[str, Any], **_: object) -> None:
    if isinstance(body := params.get("Body"), io.BytesIO):
        body.seek(0)


async def _read(body: Any) -> bytes:
    with contextlib.closing(body):
        return bytes(await body.read())


def _unless_it_exists(exclusive: bool) -> dict[str, str]:
    return {"IfNoneMatch": "*"} if exclusive else {}
