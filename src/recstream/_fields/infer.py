"""Finds a declaration for a value that came without one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from recstream._core.containers import DEEPEST_LIST
from recstream._fields.array import Array
from recstream._fields.base import Field, Traits
from recstream._fields.image import Image
from recstream._fields.wrappers import Optional
from recstream._images.sources import is_pil_image
from recstream._wording import preview
from recstream.errors import SchemaError


def infer(value: Any, traits: Traits) -> Field:
    """The field for a key whose first value is `value`. Raises `SchemaError`."""
    if isinstance(value, os.PathLike) or is_pil_image(value):
        return Image(traits.inferred_image)
    if value is None:
        raise SchemaError('None has no type; declare one, such as rs.Optional("int64")')
    is_list = isinstance(value, (list, tuple, range))
    leaf, shape = _first_leaf(value)
    if isinstance(leaf, str):
        dtype = "str"
    elif isinstance(leaf, (bytes, bytearray, memoryview)):
        dtype = "bytes"
    else:
        dtype, shape = _numbers(value, traits, typed=hasattr(leaf, "dtype"))
    if shape and (traits.ragged_lists if is_list else traits.ragged_arrays):
        return Array(dtype, (None, *shape[1:]))
    return Array(dtype, shape)


def _first_leaf(value: Any) -> tuple[Any, tuple[int, ...]]:
    """The first scalar or numeric array in `value`, and the lengths on the way down to it."""
    shape: list[int] = []
    while isinstance(value, (list, tuple, range)) or _holds_objects(value):
        if not len(value) or len(shape) == DEEPEST_LIST:
            raise SchemaError(
                f'{preview(value)} shows no type; declare one, such as rs.Array("int64", (None,))'
            )
        shape.append(len(value))
        value = next(iter(value))
    return value, tuple(shape)


def _holds_objects(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return kind in ("O", "S", "T", "U") and value.ndim > 0


def _numbers(value: Any, traits: Traits, typed: bool) -> tuple[str, tuple[int, ...]]:
    """Arrays keep their dtype, but for floats wider than the format's; Python numbers have none."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise SchemaError(
            "its rows differ in length; declare rs.Sequence(rs.Array(dtype, (None,)))"
        ) from None
    dtype = array.dtype
    if dtype.kind == "f":
        narrow = typed and dtype.itemsize <= np.dtype(traits.inferred_float).itemsize
        return dtype.name if narrow else traits.inferred_float, array.shape
    if dtype.kind in "biu" or isinstance(value, int):
        own = dtype.name if typed or dtype.kind == "b" else "int64"
        return traits.only_int or own, array.shape
    raise SchemaError(
        f"no field holds {preview(value)}; convert it to numbers, text or bytes, "
        "or give its parts keys of their own"
    )


def widen(field: Field, value: Any, traits: Traits) -> Field | None:
    """A declaration that takes `value` and all that `field` takes, if there is one."""
    if value is None:
        return Optional(field)
    for candidate in _wider(field, traits):
        with contextlib.suppress(Exception):
            candidate._fit(traits)._check(value)
            return None if candidate == field else candidate
    return None


def _wider(field: Field, traits: Traits) -> Iterator[Field]:
    if isinstance(field, Array):
        dtypes = [field.dtype]
        if field.dtype not in ("str", "bytes"):
            dtypes += ["float32", "float64"] if "float" in field.dtype else traits.wider
        for dtype in dtypes:
            yield Array(dtype, field.shape)
            yield Array(dtype, (None, *field.shape[1:]))
