"""Keeps gcsfs from gRPC, after which a forked child crashes or hangs.

Its default class asks by gRPC what kind each bucket is. Only a zonal bucket needs that class.
"""

from __future__ import annotations

from typing import Any

from recstream._io.remote.failures import http_status

# With these the store will not tell, and gcsfs too would take the bucket for an ordinary one.
_UNTOLD = (400, 401, 403, 404, 405, 501)

_zonal: dict[tuple[str, str], bool] = {}  # by endpoint and bucket


def uses_grpc(driver: Any) -> bool:
    return bool(driver.__module__ == "gcsfs.extended_gcsfs")


def without_grpc() -> Any:
    from gcsfs.core import GCSFileSystem

    return GCSFileSystem


def is_zonal(system: Any, bucket: str) -> bool:
    if system.base.startswith("http://"):  # an emulator, which gcsfs does not ask either
        return False
    if (key := (system.base, bucket)) not in _zonal:
        try:
            layout = system.call("GET", "b/{}/storageLayout", bucket, json_out=True)
        except Exception as error:
            if not (status := http_status(error)):
                return False  # it may be a refusal, or may pass, so the next call asks again
            if status not in _UNTOLD:
                raise
            layout = {}
        _zonal[key] = layout.get("locationType") == "zone"
    return _zonal[key]
