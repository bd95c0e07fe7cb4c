"""Extracts the values from a container, and rejects containers that would give wrong data.

Iteration, which NumPy also uses, yields a mapping's keys, a data frame's column names, and a set's
items in arbitrary order. Converting a masked array exposes the values under the mask.
"""

from __future__ import annotations

from collections.abc import Mapping, MappingView, Reversible, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._wording import preview

DEEPEST_LIST = 32  # also stops the recursion into a list that contains itself

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_HARMLESS = frozenset((int, float, bool, str, bytes, np.ndarray, *np.sctypeDict.values()))


def array_of(value: Any) -> NDArray[Any]:
    """Like `np.asarray`, but raises `BadValue` if the array would not hold the real values."""
    if type(value) in _HARMLESS:
        return np.asarray(value)
    array = np.asanyarray(_opened(value, DEEPEST_LIST))
    refuse_masked(array)
    return np.asarray(array)


def items_of(value: Any) -> Any:
    """Returns an iterable of the items along the first axis. Raises `BadValue`."""
    if type(value) in (list, tuple, np.ndarray):
        return value
    _check(value)
    # The rows of an `np.matrix` have two dimensions.
    return array_of(value) if isinstance(value, np.ndarray) or is_frame(value) else value


def file_in(value: Any) -> Any:
    """Returns the bytes, or else the path, of a Hugging Face file dict.

    Other values pass through.
    """
    if type(value) is dict and value.keys() == {"bytes", "path"}:
        return value["path"] if value["bytes"] is None else value["bytes"]
    return value


def is_frame(value: Any) -> bool:
    """Whether `value` is a data frame, which iterates over its columns or their names."""
    has_columns = hasattr(value, "__array__") and hasattr(value, "columns")
    return has_columns and len(getattr(value, "shape", ())) > 1


def is_masked(value: Any) -> bool:
    # Test for the attribute first, because the first use of `np.ma` imports it, which is slow.
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.ma.is_masked(value))


def refuse_masked(value: Any) -> None:
    if is_masked(value):
        raise BadValue("the array has masked values; choose what to store with .filled(...)")


def is_unordered(value: Any) -> bool:
    """Whether `value` is a set with no defined order. A dict's keys do have an order."""
    return isinstance(value, Set) and not isinstance(value, (MappingView, Reversible))


def _check(value: Any) -> None:
    refuse_masked(value)
    if isinstance(value, Mapping):
        raise BadValue(
            f"got {preview(value)}, which this field cannot store; give a list of its values "
            "or of its keys, or declare a field for each of its parts"
        )
    if is_unordered(value):
        raise BadValue(f"got {preview(value)}, whose order may change; use sorted() on it")


def _opened(value: Any, depth: int) -> Any:
    """Checks every container in `value`. Each is read only once, because reading may be costly."""
    if type(value) in _HARMLESS:
        return value
    if type(value) not in (list, tuple):
        _check(value)
        if hasattr(value, "__array__") and getattr(value, "ndim", None) != 0:
            array = np.asanyarray(value)
            refuse_masked(array)  # some masks, such as a netCDF variable's, appear only now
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
    """Whether NumPy would read `value` item by item like a list, so that its items need checks."""
    if not (hasattr(value, "__len__") and hasattr(value, "__getitem__")):
        return False
    if isinstance(value, (str, range)) or any(hasattr(value, name) for name in _ARRAY_PROTOCOLS):
        return False
    try:
        memoryview(value).release()
    except TypeError:
        return True
    return False
