"""The manifest: the mark of a complete dataset, and the list of its files."""

from __future__ import annotations

import json
from typing import Any

from recstream._storage.names import OwnNames
from recstream.errors import CorruptDataError, _printable, _UsageError

# Of the manifest and the journal alike.
FORMAT_VERSION = 1


def encode(manifest: dict[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=1).encode() + b"\n"


def decode(data: bytes, own: OwnNames, path: str) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(data)
        newer = manifest["format_version"] > FORMAT_VERSION
        sound = newer or all(own.may_list(file["name"]) for file in manifest["files"])
    except (ValueError, TypeError, KeyError, RecursionError):
        sound = False
    if not sound:
        raise CorruptDataError(f"{_printable(path)} is damaged; write the dataset again")
    check_version(manifest["format_version"], path)
    return manifest


def check_version(version: int, path: str) -> None:
    if version > FORMAT_VERSION:
        raise _UsageError(
            f"{_printable(path)} has format version {version}, and this recstream knows only "
            f"up to {FORMAT_VERSION}; upgrade recstream"
        )
