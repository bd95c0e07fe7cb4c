"""An index's header and sections. All values are little-endian, and nothing is aligned.

| Section | Contents, for S sequences in N documents |
|---|---|
| lengths | S int32, in tokens |
| offsets | S int64, in bytes |
| firsts | N + 1 int64: the number of each document's first sequence, and then S |
| modes | S int8, only in a multimodal dataset |
"""

from __future__ import annotations

import struct
from typing import NamedTuple

TOKENS, PLACES = "bin", "idx"  # the members of a shard
MAGIC = b"MMIDIDX\0\0"
VERSION = 1
TYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    8: "uint16",
    4: "int32",
    5: "int64",
    7: "float32",
    6: "float64",
}
FIELDS = struct.Struct("<9sQBQQ")  # the magic, the version, the type, S, and N + 1
LARGEST_DOCUMENT = 2**31 - 1  # in bytes, so that the length of any sequence fits


class Header(NamedTuple):
    dtype: str
    sequences: int
    documents: int

    def pack(self) -> bytes:
        code = next(code for code, dtype in TYPES.items() if dtype == self.dtype)
        return FIELDS.pack(MAGIC, VERSION, code, self.sequences, self.documents + 1)

    @property
    def lengths_at(self) -> int:
        return FIELDS.size

    @property
    def offsets_at(self) -> int:
        return self.lengths_at + 4 * self.sequences

    @property
    def firsts_at(self) -> int:
        return self.offsets_at + 8 * self.sequences

    @property
    def modes_at(self) -> int:
        return self.firsts_at + 8 * (self.documents + 1)
