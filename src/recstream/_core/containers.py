"""Gets at the values in a container, or refuses one that would yield something else.

Iterating, as NumPy does too, gives a mapping's keys, a data frame's column names and a set's
items in any order. Converting to an array gives whatever lies under a mask.
"""

from __future__ import annotations

from collections.abc import Mapping, MappingView, Reversible, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._wording import preview

DEEPEST_LIST = 32  # also ends the descent into a list that holds itself

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_HARMLESS = frozenset((int, float, bool, str, bytes, np.ndarray, *np.sctypeDict.values()))


def array_of(value: Any) -> NDArray[Any]:
    """`np.asarray(value)`. Raises `BadValue` if that would not hold its values."""
    if type(value) in _HARMLESS:
        return np.asarray(value)
    array = np.asanyarray(_opened(value, DEEPEST_LIST))
    refuse_masked(array)
    return np.asarray(array)


def items_of(value: Any) -> Any:
    """What to iterate over for the items along the first axis. Raises `BadValue`."""
    if type(value) in (list, tuple, np.ndarray):
        return value
    _check(value)
    # The rows of an `np.matrix` have two dimensions.
    return array_of(value) if isinstance(value, np.ndarray) or is_frame(value) else value


def file_in(value: Any) -> Any:
    """The bytes, or else the path, of a file as Hugging Face stores it. Others stay as they are."""
    if type(value) is dict and value.keys() == {"bytes", "path"}:
        return value["path"] if value["bytes"] is None else value["bytes"]
    return value


def is_frame(value: Any) -> bool:
    """Whether it is a data frame, which iterates over its columns or their names."""
    has_columns = hasattr(value, "__array__") and hasattr(value, "columns")
    return has_columns and len(getattr(value, "shape", ())) > 1


def is_masked(value: Any) -> bool:
    # `np.ma` is imported on first use, which takes milliseconds.
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.ma.is_masked(value))


def refuse_masked(value: Any) -> None:
    if is_masked(value):
        raise BadValue("the array has masked values; choose what to store with .filled(...)")


def is_unordered(value: Any) -> bool:
    """Whether it is a set with no order of its own. The keys of a dict have one."""
    return isinstance(value, Set) and not isinstance(value, (MappingView, Reversible))


def _check(value: Any) -> None:
    refuse_masked(value)
    if isinstance(value, Mapping):
        raise BadValue(
            f"got {preview(value)}, which no field holds; give a list of its values or of its "
            "keys, or give its parts fields of their own"
        )
    if is_unordered(value):
        raise BadValue(f"got {preview(value)}, whose order may change; use sorted() on it")


def _opened(value: Any, depth: int) -> Any:
    """`value` with each container checked, and read just once, since that may be costly."""
    if type(value) in _HARMLESS:
        return value
    if type(value) not in (list, tuple):
        _check(value)
        if hasattr(value, "__array__") and getattr(value, "ndim", None) != 0:
            array = np.asanyarray(value)
            refuse_masked(array)  # that of a variable of netCDF, for one, shows only now
            return array
        if not _is_read_by_item(value):
            return value
        value = list(value)
    if not depth:
        raise BadValue(f"its lists are nested over {DEEPEST_LIST} deep; flatten them")
    if _HARMLESS.issuperset(map(type, value)):
        return value
    return [_opened(part, depth - 1) for part in value]


def _is_read_by_item(value: Any) -> bool:
    """Whether NumPy would take it for a list, whose items might be anything."""
    if not (hasattr(value, "__len__") and hasattr(value, "__getitem__")):
        return False
    if isinstance(value, (str, range)) or any(hasattr(value, name) for name in _ARRAY_PROTOCOLS):
        return False
    try:
        memoryview(value).release()
    except TypeError:
        return True
    return False
