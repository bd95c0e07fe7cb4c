"""Estimates the memory that an item of `write_many` holds while it waits for `fn`."""

from __future__ import annotations

import dataclasses
import enum
import sys
import weakref
from collections import deque
from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np

from recstream._images.sources import is_pil_image
from recstream._writer.items import is_copied, is_path

# Inspecting more values than this would take more time than it saves.
_MOST_VALUES = 256
# Arrays and images of at least this size are remembered, so that shared ones count once.
_LARGE = 1024 * 1024
_WEIGHTLESS = (int, float, complex, type(None), np.number, np.bool_, range, enum.Enum)
_PLAIN = frozenset((int, float, bool))  # a faster test for the most common types
_COLLECTIONS = (list, tuple, set, frozenset, deque)


class Scales:
    """Weighs items.

    A large array or image that several items share is charged only to the first.
    """

    def __init__(self) -> None:
        self._seen: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def weigh(self, item: Any) -> tuple[int, bool]:
        """Returns the item's measurable size in bytes, and whether it may hold more than that."""
        if isinstance(item, _WEIGHTLESS):
            return 0, False
        values, weight, unknown = [item], 0, False
        direct = 1 + (len(item) if type(item) in (dict, list, tuple) else 0)
        for number, value in enumerate(values):  # breadth first; the list grows as we go
            if type(value) in _PLAIN or isinstance(value, _WEIGHTLESS):
                continue
            if isinstance(value, (str, bytes, bytearray)):
                weight += sys.getsizeof(value)
            elif (parts := _parts_of(value)) is not None:
                # Everything that `keep_item` may copy is counted, however many values that is.
                room = len(parts) if direct > 1 and not number else _MOST_VALUES - len(values)
                values += islice(parts, max(0, room))
                if len(parts) > room:  # for example, a lookup table that all items share
                    unknown = True
                else:
                    weight += sys.getsizeof(value)
            elif (size := self._size_of(value, number < direct and is_copied(value))) is not None:
                weight += size
                unknown |= isinstance(value, np.ndarray) and value.dtype.hasobject
            else:
                unknown |= not is_path(value)
        return weight, unknown

    def _size_of(self, value: Any, copied: bool) -> int | None:
        """Returns the size of an array, tensor or image.

        An uncopied view retains its whole base.
        """
        if copied or isinstance(value, memoryview):
            return int(value.nbytes)
        while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
            value = value.base
        try:
            if is_pil_image(value):
                size = value.width * value.height * (1 if value.mode in ("1", "L", "P") else 4)
            elif isinstance(value, np.ndarray) or hasattr(type(value), "__dlpack__"):
                size = int(value.nbytes)
            else:
                return None
            if size >= _LARGE:
                if self._seen.get(id(value)) is value:
                    return 0
                self._seen[id(value)] = value
        except Exception:  # for example, a sparse tensor; leave it to `fn` to report problems
            return None
        return int(size)


def _parts_of(value: Any) -> Collection[Any] | None:
    """Returns a container's members. Other mappings and sequences may load lazily, so get None."""
    if isinstance(value, dict):
        return dict.values(value)
    if isinstance(value, _COLLECTIONS):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        if hasattr(value, "__dict__"):
            return list(vars(value).values())
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return None
