"""A cheap checksum of an input that is not yet encoded, the same in every run of a program.

It looks only at what is sure to repeat, and at little of that. Journals store what it gives, so
changing it takes a new format version.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np

from recstream._core.crc import crc32c
from recstream._fields.imaging.sources import is_pil_image, name_of

_MOST_BYTES = 4096
_MOST_PARTS = 32  # of one container
_MOST_VALUES = 128
_MOST_KEYS = 1024  # to sort
_DEEPEST = 4


def fingerprint(value: Any) -> int:
    try:
        return _joined(islice(_checksums(value, _DEEPEST), _MOST_VALUES))
    except Exception:  # whatever is wrong with the value is for its real reader to say
        return 0


def fold(digest: int, position: int, print_: int) -> int:
    """`digest`, with one more input's fingerprint."""
    return _joined([digest, position, print_])


def _checksums(value: Any, depth: int) -> Iterator[int]:
    if isinstance(value, (str, PurePath, os.DirEntry)):
        # Not the whole path, since a resumed job may find its files mounted elsewhere.
        end = "/".join(os.fsdecode(value)[-_MOST_BYTES:].split("/")[-2:])
        yield crc32c(end.encode(errors="surrogatepass"))
    elif isinstance(value, (int, np.integer)):
        yield int(value) % 2**64
    elif isinstance(value, (float, np.floating)):
        yield crc32c(float(value).hex().encode())
    elif isinstance(value, (bytes, bytearray)):
        yield crc32c(value[_middle(len(value), _MOST_BYTES)], len(value) % 2**32)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        sample = np.asarray(value).flat[_middle(value.size, _MOST_BYTES // value.itemsize)]
        yield crc32c(sample.tobytes(), value.size % 2**32)
    else:
        yield len(parts := _parts(value) if depth else ())
        for part in parts:
            yield from _checksums(part, depth - 1)


def _parts(value: Any) -> list[Any] | tuple[Any, ...]:
    """None of a mapping that is no dict, since that may load its values."""
    if isinstance(value, (list, tuple)):
        return value[:_MOST_PARTS]
    if isinstance(value, dict) and len(value) <= _MOST_KEYS:
        return [value[key] for key in sorted(value)[:_MOST_PARTS]]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)[:_MOST_PARTS]]
    return (*value.size, name_of(value)) if is_pil_image(value) else ()


def _middle(length: int, most: int) -> slice:
    start = max(0, length - most) // 2
    return slice(start, start + most)


def _joined(numbers: Iterable[int]) -> int:
    return crc32c(b"".join([number.to_bytes(8, "little") for number in numbers]))
