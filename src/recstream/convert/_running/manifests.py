"""What manifests say that `rs.info` does not: attachments, checksums and each shard's length."""

from __future__ import annotations

import contextlib
import json
from fnmatch import fnmatchcase
from typing import Any

from recstream._core.crc import crc32c
from recstream._storage.paths import folder_at
from recstream.errors import CorruptDataError, _printable

Manifest = dict[str, Any]


def manifests_in(path: str) -> dict[str, Manifest]:
    """By the path of their dataset, on a disk the oldest first. `rs.open` says if one is sound."""
    folder = folder_at(path).snapshot()
    found: list[tuple[Any, str, Manifest]] = []
    for name in folder.names():
        if fnmatchcase(name, "_*.manifest.json") and (identity := folder.identity(name)):
            with contextlib.suppress(ValueError, TypeError, KeyError):
                manifest = json.loads(folder.read(name) or b"")
                if all(entry["name"] and entry["role"] for entry in manifest["files"]):
                    dataset = folder.path(name[1:].removesuffix(".manifest.json"))
                    found.append((identity[1], dataset, manifest))
    return {dataset: manifest for _, dataset, manifest in sorted(found)}


def files_of(manifest: Manifest, role: str) -> list[dict[str, Any]]:
    return [entry for entry in manifest["files"] if entry["role"] == role]


def require_unchanged(path: str, listed_crc32c: int) -> None:
    checksum = 0
    for block in folder_at(path).blocks(""):
        checksum = crc32c(block, checksum)
    if checksum != listed_crc32c:
        raise CorruptDataError(
            f"{_printable(path)} is not as it was written; run `recstream verify`"
        )
