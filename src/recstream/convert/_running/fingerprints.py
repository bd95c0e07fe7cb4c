"""Tells large files apart without reading them through."""

from __future__ import annotations

import hashlib
import os

_PLACES = 16
_BYTES = 4096


def sampled_digest(path: str | os.PathLike[str]) -> str:
    """Of its size, and of some bytes at even steps from its start to its end."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(b"%d\0" % size)
        for place in range(_PLACES):
            file.seek(max(0, size - _BYTES) * place // (_PLACES - 1))
            digest.update(file.read(_BYTES))
    return digest.hexdigest()
