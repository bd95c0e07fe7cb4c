"""Infers a field from a value, for writers that were given no schema."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from recstream._core.containers import DEEPEST_LIST
from recstream._failures import BadValue
from recstream._fields.array import Array
from recstream._fields.base import Field, Traits
from recstream._fields.image import Image
from recstream._fields.numbers import DTYPES
from recstream._fields.records import as_dict, unsupported
from recstream._fields.times import Time
from recstream._fields.wrappers import TOO_DEEP, Optional, Sequence, in_field, named
from recstream._images.sources import is_pil_image
from recstream._wording import preview
from recstream.errors import SchemaError


class NoField(BadValue):
    """Raised for a value whose type no field can store."""


def infer(value: Any, traits: Traits, room: int = DEEPEST_LIST) -> Any:
    """Returns the field, or the dict of fields, for a key whose first value is `value`.

    Raises `SchemaError`, or `BadValue` for a value that no field would accept.
    """
    if isinstance(value, os.PathLike) or is_pil_image(value):
        return Image(traits.inferred_image)
    if value is None:
        raise SchemaError("None has no type; " + cure_for_nulls(traits))
    if _is_a_group(value):
        return infer_members(value, traits, room)
    is_list = isinstance(value, (list, tuple, range))
    leaf, shape = _first_leaf(value)
    if len(shape) == 1 and _is_a_group(leaf):
        # The steps already vary in number. A format without ragged arrays cannot store a second
        # variable length inside them.
        within = replace(traits, ragged_lists=traits.ragged_arrays)
        return Sequence(infer_members(leaf, within, room))
    if len(shape) == 1 and (isinstance(leaf, os.PathLike) or is_pil_image(leaf)):
        return Sequence(Image(traits.inferred_image))
    if isinstance(leaf, str):
        dtype = "str"
    elif isinstance(leaf, (bytes, bytearray, memoryview)):
        dtype = "bytes"
    elif time := Time.of(leaf):
        dtype, shape = str(time), (*shape, *np.shape(leaf))
    else:
        dtype, shape = _numbers(value, traits, typed=hasattr(leaf, "dtype"))
    if shape and (traits.ragged_lists if is_list else traits.ragged_arrays):
        return Array(dtype, (None, *shape[1:]))
    return Array(dtype, shape)


def infer_members(record: Any, traits: Traits, room: int = DEEPEST_LIST + 1) -> dict[str, Any]:
    if not room:
        raise SchemaError(TOO_DEEP)
    entries = {}
    for name, value in named(as_dict(record)):
        with in_field(name):
            entries[name] = infer(value, traits, room - 1)
    return entries


def cure_for_nulls(traits: Traits) -> str:
    if traits.omits:
        return 'declare one, such as rs.Optional("int64")'
    return "this format needs a value in every record, so write a stand-in such as NaN, -1 or ''"


def inferred_dtype(dtype: np.dtype[Any], traits: Traits, typed: bool) -> str:
    """Returns the dtype to declare for numbers.

    A `typed` value, such as an array, keeps its dtype unless that is wider than the format's
    default. Python numbers have no dtype, so they get the default.
    """
    if dtype.kind == "f":
        narrow = typed and dtype.itemsize <= np.dtype(traits.inferred_float).itemsize
        return dtype.name if narrow else traits.inferred_float
    if (widest := traits.widest_inferred_int) and dtype.kind != "b":
        return dtype.name if typed and np.can_cast(dtype, widest) else widest
    return traits.only_int or (dtype.name if typed or dtype.kind == "b" else "int64")


def _is_a_group(value: Any) -> bool:
    """Whether `value` becomes a dict of fields. Named tuples, series and data frames are arrays."""
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return isinstance(value, Mapping) or (is_dataclass and not hasattr(value, "__array__"))


def _first_leaf(value: Any) -> tuple[Any, tuple[int, ...]]:
    """Returns the first scalar or numeric array in `value`, and the lengths of its outer lists."""
    shape: list[int] = []
    while isinstance(value, (list, tuple, range)) or _holds_objects(value):
        if not len(value) or len(shape) == DEEPEST_LIST:
            raise SchemaError(
                f"{preview(value)} has no value to infer a type from; declare one, such as "
                'rs.Array("int64", (None,))'
            )
        shape.append(len(value))
        value = next(iter(value))
    return value, tuple(shape)


def _holds_objects(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return kind in ("O", "S", "T", "U") and value.ndim > 0


def _numbers(value: Any, traits: Traits, typed: bool) -> tuple[str, tuple[int, ...]]:
    try:
        array = np.asarray(value)
    except ValueError:
        raise SchemaError(
            "its rows differ in length; declare rs.Sequence(rs.Array(dtype, (None,)))"
        ) from None
    except (TypeError, RuntimeError) as error:
        raise unsupported(value, error) from error
    if array.dtype.kind in "biuf" or isinstance(value, int):
        return inferred_dtype(array.dtype, traits, typed), array.shape
    raise NoField(
        f"no field type can store {preview(value)}; convert it to real numbers, text or bytes, "
        "or store its parts under separate keys"
    )


def widen(field: Field, value: Any, traits: Traits) -> Field | None:
    """Returns a wider field that accepts `value` and everything that `field` does, or None."""
    for candidate in _wider(field, traits):
        with contextlib.suppress(Exception):
            candidate._fit(traits)._check(value)
            return None if candidate == field else candidate
    return None


def as_float64(field: Field) -> Field:
    if isinstance(field, (Optional, Sequence)):
        return type(field)(as_float64(field._field))
    return Array("float64", field._columns("")[0].shape)


def _wider(field: Field, traits: Traits) -> Iterator[Field]:
    if isinstance(field, (Optional, Sequence)):
        yield from map(type(field), _wider(field._field, traits))
    if isinstance(field, Array):
        dtypes = [field.dtype]
        if field.dtype in DTYPES:
            dtypes += ["float32", "float64"] if "float" in field.dtype else traits.wider
        for dtype in dtypes:
            yield Array(dtype, field.shape)
            yield Array(dtype, (None, *field.shape[1:]))
