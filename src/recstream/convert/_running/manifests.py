"""What manifests say that `rs.info` does not: attachments, checksums and each shard's length."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any

from recstream._core.crc import crc32c
from recstream.errors import CorruptDataError, _printable

Manifest = dict[str, Any]

_READ_SIZE = 1024 * 1024


def manifests_in(folder: Path) -> dict[Path, Manifest]:
    """By the path of their dataset, oldest first. Whether one is sound is for `rs.open` to say."""
    found = []
    for file in folder.glob("_*.manifest.json"):
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            manifest = json.loads(file.read_bytes())
            if all(entry["name"] and entry["role"] for entry in manifest["files"]):
                dataset = folder / file.name[1:].removesuffix(".manifest.json")
                found.append((file.stat().st_mtime_ns, dataset, manifest))
    return {dataset: manifest for _, dataset, manifest in sorted(found)}


def files_of(manifest: Manifest, role: str) -> list[dict[str, Any]]:
    return [entry for entry in manifest["files"] if entry["role"] == role]


def require_unchanged(path: Path, listed_crc32c: int) -> None:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(_READ_SIZE):
            checksum = crc32c(data, checksum)
    if checksum != listed_crc32c:
        raise CorruptDataError(
            f"{_printable(str(path))} is not as it was written; run `recstream verify`"
        )
