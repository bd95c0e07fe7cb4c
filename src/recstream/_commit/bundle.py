"""A small file that holds JSON with embedded bytes, and is always replaced in one step.

The file is one line in the journal's format, followed by the embedded bytes. In that line, each
bytes value appears as `{"$": SIZE}`.
"""

from __future__ import annotations

import json
from typing import Any

from recstream._commit import journal
from recstream._core.crc import crc32c
from recstream._io.folder import Folder


def write(folder: Folder, name: str, contents: Any) -> None:
    blobs: list[memoryview] = []

    def set_aside(blob: Any) -> dict[str, int]:
        blobs.append(memoryview(blob))
        return {"$": len(blobs[-1])}

    plain, crc = json.loads(json.dumps(contents, default=set_aside)), 0
    for blob in blobs:
        crc = crc32c(blob, crc)
    line = journal.encode([{"contents": plain, "crc32c": crc}])
    folder.replace(name, [line, *filter(None, blobs)])


def read(folder: Folder, name: str) -> Any:
    """Returns the contents, or None if the file is missing or damaged."""
    data = folder.read(name) or b""
    end = data.find(b"\n") + 1
    entries, rest = journal.decode(data[:end]), memoryview(data)[end:]
    if not entries or entries[0].get("crc32c") != crc32c(rest):
        return None

    def put_back(members: dict[str, Any]) -> Any:
        nonlocal rest
        if "$" not in members:
            return members
        blob, rest = rest[: members["$"]], rest[members["$"] :]
        return blob

    return json.loads(json.dumps(entries[0]["contents"]), object_hook=put_back)
