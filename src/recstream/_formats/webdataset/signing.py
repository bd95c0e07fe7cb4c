"""Sidecar files that contain their own checksum, which reveals when a user has edited one.

They are written as JSON, which is also valid YAML.
"""

from __future__ import annotations

import json
import re
from typing import Any

from recstream._core.crc import crc32c

_SIGNATURE = re.compile(rb'(?:# |\{\n ")recstream-([0-9a-f]{8})')


def as_json(contents: dict[str, Any]) -> bytes:
    return json.dumps(contents, indent=1).encode() + b"\n"


def signed_json(contents: dict[str, Any]) -> bytes:
    """The signature is a key. Its value is 0, so that a loader can still sum a file of counts."""
    return _signed(b'{\n "recstream-', b'": 0,' + as_json(contents)[1:])


def signed_yaml(contents: dict[str, Any]) -> bytes:
    text = json.dumps(contents, indent=1, ensure_ascii=False)
    return _signed(b"# recstream-", f": it is rebuilt until you change it\n{text}\n".encode())


def is_signed(content: bytes) -> bool:
    match = _SIGNATURE.match(content)
    return match is not None and int(match[1], 16) == crc32c(content[match.end() :])


def _signed(start: bytes, rest: bytes) -> bytes:
    return b"%s%08x%s" % (start, crc32c(rest), rest)
