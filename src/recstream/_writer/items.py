"""Inspects and copies inputs before they are encoded, and reports the failures of `fn`."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from recstream._failures import BadValue
from recstream._fields.records import blame
from recstream._images.packed import PackedFile
from recstream._images.sources import is_pil_image, name_of
from recstream._message import worded
from recstream._wording import preview
from recstream.errors import RecordError

# A larger array in an item is assumed to be shared data, not a buffer that is being refilled.
_LARGEST_COPIED_ARRAY = 16 * 1024 * 1024


def is_path(value: Any) -> bool:
    """Excludes other `PathLike` objects, because asking one for its path might download a file."""
    # No `Path` can exist unless pathlib is already imported, and importing it takes milliseconds.
    paths: Any = (os.DirEntry, getattr(sys.modules.get("pathlib"), "PurePath", ()))
    return isinstance(value, paths)


def view_for_fingerprint(value: Any) -> str | Sequence[Any]:
    if isinstance(value, PackedFile):
        return value.__fspath__()
    if is_path(value):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return (*value.size, name_of(value)) if is_pil_image(value) else ()


def keep_item(item: Any) -> Any:
    """Copies `item`'s buffers, in case a generator refills the item or an array directly in it."""
    if type(item) is dict:
        return {key: _keep_buffer(part) for key, part in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(_keep_buffer, item))
    return _keep_buffer(item)


def _keep_buffer(part: Any) -> Any:
    if not is_copied(part):
        return part
    return np.array(part).data if isinstance(part, memoryview) else part.copy()


def is_copied(part: Any) -> bool:
    """Whether `keep_item` copies `part` when it is the item or a direct member of the item."""
    if not isinstance(part, (np.ndarray, bytearray, memoryview)):
        return False
    mapped = isinstance(part, np.memmap) and part.mode == "r"  # leave reading it to `fn`
    size = len(part) if isinstance(part, bytearray) else part.nbytes
    return not mapped and size <= _LARGEST_COPIED_ARRAY


def failure_of_fn(error: Exception, item: Any) -> BadValue:
    """Converts an exception from `fn` to a `BadValue`. Re-raises a machine failure."""
    problem = blame(error)
    if isinstance(error, RecordError):  # its message is already complete
        problem.reason = worded(error, error.reason)
        problem.field, problem.source = _as_text(error.field), _as_text(error.source)
        return problem
    problem.reason = f"fn failed on {preview(item)} with " + problem.reason
    if isinstance(error, OSError) and isinstance(error.filename, (str, os.PathLike)):
        problem.source = os.fsdecode(error.filename)
    return problem


def _as_text(given: Any) -> Any:
    """Converts a value to text for the rejects file. A row number stays an integer."""
    if given is None or isinstance(given, int):
        return given
    return os.fsdecode(given) if isinstance(given, (bytes, os.PathLike)) else str(given)
