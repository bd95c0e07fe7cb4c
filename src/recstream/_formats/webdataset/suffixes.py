"""How loaders decode a member, according to the last suffix of its name.

Each decoder raises `ValueError` for bad data. No decoder runs code, so a pickle stays bytes.
"""

from __future__ import annotations

import io
import json
import math
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from recstream._fields.numbers import DTYPES

_LONGEST_NPY_HEADER = 10_000


def json_in(data: bytes) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def array_in(data: bytes) -> NDArray[Any]:
    """Parses a .npy member to a writable array in native byte order."""
    start, shape, is_fortran, dtype = _npy_layout(data)
    if dtype.name not in DTYPES:
        raise ValueError(f"no field holds {dtype}")
    array = np.frombuffer(data, dtype, offset=start).reshape(
        shape, order="F" if is_fortran else "C"
    )
    return array.astype(dtype.newbyteorder("="), order="C")


def _npy_layout(data: bytes) -> tuple[int, tuple[int, ...], bool, np.dtype[Any]]:
    width = 2 if data[6:7] == b"\x01" else 4
    start = 8 + width + int.from_bytes(data[8 : 8 + width], "little")
    if start > _LONGEST_NPY_HEADER:
        raise ValueError("it has no valid .npy header")
    shape, is_fortran, dtype = _npy_header(data[:start])
    if min(shape, default=0) < 0 or start + math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError(f"its size is not that of {dtype} of shape {shape}")
    return start, shape, is_fortran, dtype


@lru_cache(1024)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file = io.BytesIO(header)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            is_first = npy.read_magic(file) == (1, 0)
            return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    except Exception:  # NumPy's parser raises many kinds
        raise ValueError("it has no valid .npy header") from None


_TEXT, _INTEGER, _JSON, _ARRAY = "UTF-8 text", "an integer", "JSON", "NumPy's .npy"
_MEANINGS = {
    **dict.fromkeys(("txt", "text", "transcript"), _TEXT),
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), _INTEGER),
    **dict.fromkeys(("json", "jsn"), _JSON),
    "npy": _ARRAY,
}
_CHECKS: dict[str, Callable[[bytes], Any]] = {
    _TEXT: bytes.decode,
    _INTEGER: int,
    _JSON: json_in,
    _ARRAY: _npy_layout,
}


def is_decoded(name: str) -> bool:
    return name.rpartition(".")[2] in _MEANINGS


def value_in(name: str, data: bytes) -> Any:
    """Decodes an undeclared member. JSON stays text, since its keys and types may vary."""
    meaning = _MEANINGS.get(name.rpartition(".")[2])
    try:
        if meaning is _ARRAY:
            return array if (array := array_in(data)).ndim else array.item()
        if meaning is _INTEGER and data.strip().removeprefix(b"-").isdigit() and len(data) < 19:
            return int(data)
        return data.decode() if meaning else data
    except ValueError:
        return data


def check_for(name: str, dtype: str) -> Callable[[bytes], str | None] | None:
    """Returns a function that says why loaders would fail on a value, or None if none can."""
    suffix = name.rpartition(".")[2]
    meaning = _MEANINGS.get(suffix)
    if meaning is None or (meaning is _TEXT and dtype == "str"):
        return None
    return partial(_objection, suffix, meaning)


def _objection(suffix: str, meaning: str, data: bytes) -> str | None:
    try:
        _CHECKS[meaning](data)
    except ValueError as error:
        return (
            f"loaders decode .{suffix} as {meaning}, and would fail on this value ({error}); "
            "correct it, or give the field another name or suffix"
        )
    return None
