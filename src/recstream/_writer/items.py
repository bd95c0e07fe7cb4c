"""What can be seen of an input before it is encoded, and of an item before `fn` has had it."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from recstream._fields.imaging.sources import is_pil_image, name_of

# An item's larger arrays are taken to be shared data, rather than a buffer that is refilled.
_LARGEST_COPIED_ARRAY = 16 * 1024 * 1024


def view_for_fingerprint(value: Any) -> str | Sequence[Any]:
    """Not of any `PathLike`: asking one for its path might fetch a file."""
    # Nobody can hold a path unless pathlib is imported, and importing it takes milliseconds.
    paths: Any = (os.DirEntry, getattr(sys.modules.get("pathlib"), "PurePath", ()))
    if isinstance(value, paths):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return (*value.size, name_of(value)) if is_pil_image(value) else ()


def weigh_item(item: Any) -> int:
    """The bytes that an item of `write_many` holds while it waits, as far as they can be seen."""
    parts = item.values() if type(item) is dict else item if type(item) in (list, tuple) else [item]
    return sum(
        part.nbytes if isinstance(part, (np.ndarray, memoryview)) else len(part)
        for part in parts
        if isinstance(part, (str, bytes, bytearray, memoryview, np.ndarray))
    )


def keep_item(item: Any) -> Any:
    """`item`, safe from a generator that refills it or an array directly in it."""
    if type(item) is dict:
        return {key: _keep_buffer(part) for key, part in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(_keep_buffer, item))
    return _keep_buffer(item)


def _keep_buffer(part: Any) -> Any:
    if not isinstance(part, (np.ndarray, bytearray, memoryview)):
        return part
    mapped = isinstance(part, np.memmap) and part.mode == "r"  # reading it is `fn`'s work
    if mapped or weigh_item(part) > _LARGEST_COPIED_ARRAY:
        return part
    return np.array(part).data if isinstance(part, memoryview) else part.copy()
