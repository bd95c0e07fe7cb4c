"""Reads ImageNet's devkit, which labels the validation images with its own class numbers."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from recstream._formats.archives.base import ARCHIVE_NAME
from recstream.convert._files.explorer import Document, Explorer
from recstream.convert._files.paths import PathLike, absolute
from recstream.convert._files.stamps import unchanged
from recstream.convert._files.text import lines
from recstream.errors import SourceError

_LIST = "validation_ground_truth.txt"
_LARGEST_META = 64 << 20  # bytes; the real file decompresses to about 2 MB
# MATLAB's codes for element types and array classes.
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8"}
_UTF8, _MATRIX, _COMPRESSED = 16, 14, 15
_STRUCT, _TEXT = 2, 4
_HEADER = 128


def ground_truth_at(given: PathLike, explorer: Explorer) -> tuple[Document, dict[str, str] | None]:
    """Returns the ground truth list and, for a devkit, the synset of each class number.

    `given` is a list file, or the devkit as an archive or a folder.
    """
    path = absolute(given)
    is_archive = ARCHIVE_NAME.search(path.name.encode(errors="replace"))
    if is_archive or explorer.is_folder(path):
        root = explorer.root(path)
        folder = explorer.child(root, "data") or root
        lists = [file for file in explorer.children(folder) if file.name.endswith(_LIST)]
        if len(lists) != 1:
            raise SourceError(f"{path} is not ImageNet's devkit, which has one data/*_{_LIST}")
        path = lists[0]
    return explorer.document(path), _synsets(path, explorer) if path.name.endswith(_LIST) else None


def _synsets(truth: Path, explorer: Explorer) -> dict[str, str] | None:
    """Reads the synset table beside the list. It is text since 2014, and a MATLAB file before."""
    if (table := explorer.document(truth.with_name("map_clsloc.txt"))).is_file():
        with unchanged(table):
            rows = [line.split() for _, line in lines(table)]
        return {row[1]: row[0] for row in rows if row[1:]}
    for name in ("meta.mat", "meta_clsloc.mat"):
        if (table := explorer.document(truth.with_name(name))).is_file():
            with unchanged(table), table.open("rb") as file:
                data = file.read(_LARGEST_META)
            try:
                return dict(_numbered_synsets(memoryview(data)))
            except (struct.error, zlib.error, ValueError, LookupError, OverflowError):
                raise SourceError(f"{table} cannot be read; download the devkit again") from None
    return None


def _numbered_synsets(data: memoryview) -> Iterator[tuple[str, str]]:
    """Yields (number, synset) from the struct array in a little-endian level 5 MAT-file."""
    for kind, body in _elements(data[_HEADER:]):
        if kind == _COMPRESSED:
            inflated = zlib.decompressobj().decompress(body, _LARGEST_META)
            ((kind, body),) = _elements(memoryview(inflated))
        parts = [part for _, part in _elements(body)] if kind == _MATRIX else []
        if parts and parts[0][0] == _STRUCT:
            _, _, _, length, joined, *cells = parts
            step = int.from_bytes(length, "little")
            names = [
                bytes(joined[at : at + step]).rstrip(b"\0") for at in range(0, len(joined), step)
            ]
            number = next(n for n, name in enumerate([*names, b"_ID"]) if name.endswith(b"_ID"))
            synset = names.index(b"WNID")
            for first in range(0, len(cells), len(names)):
                yield str(int(_value(cells[first + number])[0])), _value(cells[first + synset])
            return
    raise ValueError("it has no struct")


def _value(matrix: memoryview) -> Any:
    """Returns the text or the numbers of a MATLAB matrix."""
    (_, flags), _, _, (kind, data) = _elements(matrix)
    if kind == _UTF8:
        return bytes(data).decode()
    if flags[0] == _TEXT:
        return bytes(data).replace(b"\0", b"").decode("ascii")
    return np.frombuffer(data, "<" + _NUMBERS[kind])


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        # Small element: the size and type share a word, and the data is the next word.
        if small := kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + small]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
