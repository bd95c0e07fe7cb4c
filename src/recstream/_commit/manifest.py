"""The manifest: the mark of a complete dataset, and the list of its files."""

from __future__ import annotations

import io
import json
from typing import Any

from recstream._core.crc import crc32c
from recstream._io.json_text import pieces
from recstream._io.names import OwnNames
from recstream._wording import printable
from recstream.errors import CorruptDataError, VersionError

# Of the manifest and the journal alike.
FORMAT_VERSION = 1

_READABLE = json.JSONEncoder(indent=1)
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def encode(manifest: dict[str, Any]) -> bytes:
    contents = {"format_version": FORMAT_VERSION, **manifest}
    text = io.BytesIO()
    text.writelines(pieces({**contents, "checksum": _checksum(contents)}, _READABLE))
    text.write(b"\n")
    return text.getvalue()


def decode(data: bytes, own: OwnNames, path: str) -> dict[str, Any]:
    """The contents, without their checksum."""
    try:
        manifest: dict[str, Any] = json.loads(data)
        newer = manifest["format_version"] > FORMAT_VERSION
        sound = newer or (
            manifest.pop("checksum") == _checksum(manifest)
            and all(own.may_list(file["name"]) for file in manifest["files"])
        )
    except (ValueError, TypeError, KeyError, RecursionError):
        sound = False
    if not sound:
        raise CorruptDataError(
            f"{printable(path)} is damaged or was edited; restore it, or remove it to read the "
            "files with no proof that they are whole"
        )
    check_version(manifest["format_version"], path)
    return manifest


def check_version(version: int, path: str) -> None:
    if version > FORMAT_VERSION:
        raise VersionError(
            f"{printable(path)} has format version {version}, and this recstream knows only "
            f"up to {FORMAT_VERSION}; upgrade recstream"
        )


def _checksum(contents: dict[str, Any]) -> int:
    """Of what the manifest says, however it is laid out."""
    crc = 0
    for piece in pieces(contents, _CANONICAL):
        crc = crc32c(piece, crc)
    return crc
