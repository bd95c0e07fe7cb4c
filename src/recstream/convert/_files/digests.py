"""Digests of listings and files, with which a resume checks that its source is the same."""

from __future__ import annotations

import hashlib
import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recstream._failures import annotate
from recstream._io.source import PinnedFile
from recstream._message import OVERWRITE, Changed, has
from recstream.convert._files.explorer import Document
from recstream.convert._files.member import Member
from recstream.convert._files.names import Names
from recstream.convert._files.paths import PathLike
from recstream.errors import RecstreamError

_PLACES = 16
_BYTES = 4096
_PIECE = 1 << 20
_IF_THE_SAME = (
    "A resume may not notice that the file's values have changed, so resume only if they are the "
    "same, and otherwise pass " + OVERWRITE
)


def fingerprint(*pieces: str | Names | array[Any] | memoryview) -> str:
    """Hashes a listing. Leave out the contents of images, so that a resume can follow a repair."""
    digest = hashlib.sha256()
    for piece in pieces:
        if isinstance(piece, Names):
            for name in piece:
                digest.update(name + b"\0")
        else:
            digest.update(piece.encode() if isinstance(piece, str) else piece)
    return digest.hexdigest()


def whole_digest(path: Document | str) -> str:
    """Returns the SHA-256 of a local file."""
    if isinstance(path, Member):
        return hashlib.sha256(path.read_bytes()).hexdigest()
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while piece := file.read(_PIECE):
            digest.update(piece)
    return digest.hexdigest()


def sampled_digest(path: PathLike) -> str:
    """Hashes the size and evenly spaced samples of a large file, local or remote."""
    with PinnedFile(os.fspath(path)).open() as file:
        digest = hashlib.sha256(b"%d\0" % file.size)
        for place in range(_PLACES):
            digest.update(file.read_at(max(0, file.size - _BYTES) * place // (_PLACES - 1), _BYTES))
    return digest.hexdigest()


@contextmanager
def doubting_a_resume() -> Iterator[None]:
    """Wraps a run that relies on `sampled_digest`.

    If a file changed, adds a caution on resuming.
    """
    try:
        yield
    except RecstreamError as error:
        link: BaseException | None = error
        while link and not has(link, Changed):
            link = link.__context__
        if link:
            annotate(error, _IF_THE_SAME)
        raise
