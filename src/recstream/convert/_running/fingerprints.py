"""Tells large files apart without reading them through."""

from __future__ import annotations

import hashlib
import os

from recstream._storage.source import Source

_PLACES = 16
_BYTES = 4096


def sampled_digest(path: str | os.PathLike[str]) -> str:
    """Of its size, and of some bytes at even steps from its start to its end."""
    with Source(os.fspath(path)).open() as file:
        digest = hashlib.sha256(b"%d\0" % file.size)
        for place in range(_PLACES):
            digest.update(file.read_at(max(0, file.size - _BYTES) * place // (_PLACES - 1), _BYTES))
    return digest.hexdigest()
