"""What manifests say that `rs.info` does not: attachments, checksums and each shard's length."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from recstream._core.crc import crc32c
from recstream._io.paths import folder_at, join
from recstream._wording import printable
from recstream.errors import CorruptDataError

Manifest = dict[str, Any]


def manifests_in(path: str) -> dict[str, Manifest]:
    """Those of a folder, by their dataset's path, and on a local disk the oldest first.

    They are barely checked: it is for `rs.open` to say whether one is sound.
    """
    folder = folder_at(path).snapshot()
    found: list[tuple[Any, str, Manifest]] = []
    for name in folder.names():
        if fnmatchcase(name, "_*.manifest.json") and (identity := folder.identity(name)):
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                manifest = json.loads(folder.read(name) or b"")
                if all(entry["name"] and entry["role"] for entry in manifest["files"]):
                    dataset = folder.path(name[1:].removesuffix(".manifest.json"))
                    found.append((identity[1], dataset, manifest))
    return {dataset: manifest for _, dataset, manifest in sorted(found)}


def manifests_of(data_files: Iterable[str]) -> dict[str, Manifest]:
    """Those that list any of these files, in the order of their datasets' paths."""
    files = set(data_files)
    found = {
        path: manifest
        for folder in set(map(os.path.dirname, files))
        for path, manifest in manifests_in(folder).items()
        if any(beside(path, file["name"]) in files for file in files_of(manifest, "data"))
    }
    return dict(sorted(found.items()))


def beside(dataset: str, name: str) -> str:
    """The path of a file that its manifest lists."""
    return join(os.path.dirname(dataset), name)


def read_attachment(dataset: str, entry: dict[str, Any]) -> bytes:
    require_unchanged(beside(dataset, entry["name"]), entry["crc32c"])
    return folder_at(os.path.dirname(dataset)).read(entry["name"]) or b""


def files_of(manifest: Manifest, role: str) -> list[dict[str, Any]]:
    return [entry for entry in manifest["files"] if entry["role"] == role]


def require_unchanged(path: str, listed_crc32c: int) -> None:
    checksum = 0
    for block in folder_at(path).blocks(""):
        checksum = crc32c(block, checksum)
    if checksum != listed_crc32c:
        raise CorruptDataError(
            f"{printable(path)} is not as it was written; run `recstream verify`"
        )
