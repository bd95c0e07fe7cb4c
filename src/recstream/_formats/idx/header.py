"""An IDX header: two zero bytes, the type, the rank, and a big-endian uint32 for each dimension."""

from __future__ import annotations

import struct
from collections.abc import Sequence

TYPE_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
LONGEST_DIMENSION = 2**32 - 1


def pack_header(dtype: str, shape: Sequence[int]) -> bytes:
    """`shape` starts with the number of records."""
    return struct.pack(f">2xBB{len(shape)}I", TYPE_CODES[dtype], len(shape), *shape)
