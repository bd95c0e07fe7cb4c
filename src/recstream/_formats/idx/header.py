"""An IDX header: two zero bytes, the type, the rank, and a big-endian uint32 for each dimension."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

TYPE_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
LONGEST_DIMENSION = 2**32 - 1
MAGIC_SIZE = 4

_DTYPES = {code: dtype for dtype, code in TYPE_CODES.items()}


class Magic(NamedTuple):
    dtype: str
    rank: int
    backwards: bool  # written as a little-endian integer, by mistake


def pack_header(dtype: str, shape: Sequence[int]) -> bytes:
    """`shape` starts with the number of records."""
    return struct.pack(f">2xBB{len(shape)}I", TYPE_CODES[dtype], len(shape), *shape)


def parse_magic(head: bytes) -> Magic | None:
    """Parses a file's first four bytes. Returns None if they are not an IDX magic number."""
    if len(head) < MAGIC_SIZE:
        return None
    if head[:2] == b"\0\0" and head[2] in _DTYPES:
        return Magic(_DTYPES[head[2]], head[3], backwards=False)
    if head[2:4] == b"\0\0" and head[1] in _DTYPES and 1 <= head[0] <= 4:
        return Magic(_DTYPES[head[1]], head[0], backwards=True)
    return None
