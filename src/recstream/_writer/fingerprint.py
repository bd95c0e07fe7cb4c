"""A cheap checksum of an input that is not yet encoded, the same in every run of a program.

It looks only at what is sure to repeat, and at little of that. Journals store what it gives, so
changing it takes a new format version.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from crc32c import crc32c

_MOST_BYTES = 4096
_MOST_PARTS = 32


def fingerprint(value: Any, depth: int = 2) -> int:
    if isinstance(value, (str, os.PathLike)):
        # Without its folder, since a resumed job may find its files mounted elsewhere.
        name = os.fsdecode(value)[-_MOST_BYTES:].rpartition("/")[2]
        return crc32c(name.encode(errors="surrogatepass"))
    if isinstance(value, (int, np.integer)):
        return crc32c((int(value) % 2**64).to_bytes(8, "little"))
    if isinstance(value, (float, np.floating)):
        return crc32c(float(value).hex().encode())
    if isinstance(value, (bytes, bytearray)):
        return crc32c(value[_middle(len(value), _MOST_BYTES)], len(value) % 2**32)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        sample = np.asarray(value).flat[_middle(value.size, _MOST_BYTES // value.itemsize)]
        return crc32c(sample.tobytes(), value.size % 2**32)
    if depth and isinstance(value, (list, tuple)):
        return _joined([len(value), *(fingerprint(v, depth - 1) for v in value[:_MOST_PARTS])])
    if depth and isinstance(value, dict) and len(value) <= _MOST_PARTS:
        return _joined(sorted(fingerprint(part, depth - 1) for part in value.values()))
    return 0


def fold(digest: int, position: int, print_: int) -> int:
    """`digest`, with one more input's fingerprint."""
    return _joined([digest, position, print_])


def _middle(length: int, most: int) -> slice:
    start = max(0, length - most) // 2
    return slice(start, start + most)


def _joined(numbers: list[int]) -> int:
    return crc32c(b"".join([number.to_bytes(8, "little") for number in numbers]))
