"""The driver for GCS. It avoids gRPC, after which a forked child crashes or hangs.

gcsfs's default class uses gRPC to ask for each bucket's type. Only a zonal bucket needs that class.
"""

from __future__ import annotations

from http import HTTPStatus
from typing import Any

from recstream._io.folder import Identity
from recstream._io.remote.driver import Driver, kept
from recstream._io.remote.failures import http_status

# These statuses leave the bucket's type unknown. gcsfs also assumes an ordinary bucket then.
_UNTOLD = (400, 401, 403, 404, 405, 501)

_zonal: dict[tuple[str, str], bool] = {}  # by endpoint and bucket


class Google(Driver):
    """Uploads each object as a single stream, because GCS needs the chunks in order."""

    def __init__(self, kind: Any, root: str, options: dict[str, Any]) -> None:
        from gcsfs.core import GCSFileSystem

        self._with_grpc = kind if kind.__module__ == "gcsfs.extended_gcsfs" else None
        super().__init__(GCSFileSystem if self._with_grpc else kind, root, options)

    def get(self, url: str, start: int | None, stop: int | None) -> tuple[bytes, Identity | None]:
        try:
            return super().get(url, start, stop)
        except Exception as error:  # gRPC may be able to read what HTTP rejects as a bad request
            is_bad = http_status(error) == HTTPStatus.BAD_REQUEST
            if not is_bad or (other := self._for_writing()) is self.system:
                raise
        return bytes(other.cat_file(url, start=start, end=stop)), None

    def touch(self, url: str) -> bool:
        super().touch(url)
        return self._for_writing() is self.system

    def _for_writing(self) -> Any:
        if self._with_grpc and is_zonal(self.system, self.root.partition("://")[2]):
            # Without this option, each object would stay open for appends.
            options = {**self.system.storage_options, "finalize_on_close": True}
            return kept(self._with_grpc(**options))
        return self.system


def is_zonal(system: Any, bucket: str) -> bool:
    if system.base.startswith("http://"):  # an emulator, which gcsfs does not ask either
        return False
    if (key := (system.base, bucket)) not in _zonal:
        try:
            layout = system.call("GET", "b/{}/storageLayout", bucket, json_out=True)
        except Exception as error:
            if not (status := http_status(error)):
                return False  # the error may be temporary, so the answer is not cached
            if status not in _UNTOLD:
                raise
            layout = {}
        _zonal[key] = layout.get("locationType") == "zone"
    return _zonal[key]
