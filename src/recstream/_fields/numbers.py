"""Converts numbers to a declared dtype, and reports any number that does not fit."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.containers import array_of
from recstream._failures import BadValue
from recstream._fields.base import NO_NULLS_INSIDE, declarers_cure
from recstream._fields.records import unsupported
from recstream._message import Misfit
from recstream._wording import preview

DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
)
EXACT_BITS = {"float16": 11, "float32": 24}  # integers are exact up to 2 to this power

_PAD_THE_ROWS = declarers_cure("; pad them, or declare rs.Sequence(rs.Array(...))")
_WIDER_FLOAT = declarers_cure("; declare a wider float")
_WIDER_TYPE = declarers_cure("; declare a wider type")
_MAKE_INTEGERS = declarers_cure("; round and convert it to integers, or declare a float type")
_MAKE_NUMBERS = declarers_cure("; convert it to real numbers, or declare another type")


def as_array(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Returns `value` as an array, ready to be cast to `dtype`. No number is changed yet."""
    if isinstance(value, (str, bytes)):
        raise BadValue(f"expected {dtype}, got {preview(value)}; convert it to numbers first")
    try:
        array = array_of(value)
    except ValueError:
        if not isinstance(value, (list, tuple)):
            raise
        raise BadValue("its rows differ in length" + _PAD_THE_ROWS) from None
    except (TypeError, RuntimeError) as error:
        raise unsupported(value, error) from error
    if isinstance(value, (list, tuple)) and array.dtype.kind == "f" and dtype.kind != "f":
        # NumPy converts integers to floats if no one dtype holds them, as with 1 and 2**63.
        return np.array(value, dtype=object)
    return array


def cast(array: NDArray[Any], dtype: np.dtype[Any], largest: int | None) -> NDArray[Any]:
    """Returns `array` as a plain array of `dtype`.

    Floats may round, but nothing else may change.
    """
    if array.size:
        if array.dtype.kind == "O":
            array = _unbox(array, dtype)
        elif array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and dtype.kind != "f"):
            raise _wrong_kind(array if array.ndim else array.item(), array.dtype.kind == "f", dtype)
        if dtype.kind != "f":
            _check_range(array, dtype, largest)
    with np.errstate(all="ignore"):
        plain = np.require(array, dtype, ["C", "A", "E"])
    if dtype.kind == "f" and array.size and not np.can_cast(array.dtype, dtype):
        overflowed = np.isinf(plain)
        if overflowed.any() and (overflowed := overflowed & np.isfinite(array)).any():
            raise BadValue(
                f"{_culprit(array, overflowed.argmax())} overflows {dtype}" + _WIDER_FLOAT
            )
    return plain


def is_plain(array: NDArray[Any], dtype: str) -> bool:
    """Whether `array` has `dtype` and the memory layout that the core requires."""
    laid_out = array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
    return bool(laid_out and array.dtype.kind in "biuf" and array.dtype.name == dtype)


def beyond_exact(value: Any, dtype: str) -> Any:
    """Returns a finite number in `value` that is too large for `dtype` to keep exact, or None.

    The threshold is `EXACT_BITS`. Numbers whose own dtype is no wider than `dtype` are ignored.
    """
    if isinstance(value, (list, tuple)):
        return next(filter(None, (beyond_exact(part, dtype) for part in value)), None)
    array = np.asarray(value)
    if np.can_cast(array.dtype, dtype):
        return None
    sizes = abs(array.astype(np.float64))
    return next(iter(array[(sizes > 2 ** EXACT_BITS[dtype]) & (sizes < np.inf)]), None)


def _unbox(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Validates an object array. For an integer `dtype`, values stay Python ints of any size."""
    integers = (int, np.integer, np.bool_)
    for number in array.flat:
        is_float = isinstance(number, (float, np.floating))
        is_integer = isinstance(number, integers) and not isinstance(number, np.timedelta64)
        if not is_integer and not (is_float and dtype.kind == "f"):
            raise _wrong_kind(number, is_float, dtype)
    if dtype.kind != "f":
        return np.array([int(number) for number in array.flat], object).reshape(array.shape)
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise BadValue("an integer overflows every float type; store it as text") from None


def _check_range(array: NDArray[Any], dtype: np.dtype[Any], largest: int | None) -> None:
    if largest is None and np.can_cast(array.dtype, dtype):
        return
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for index in (array.argmin(), array.argmax()):
        number = int(array.flat[index])
        if not low <= number <= high:
            raise BadValue(
                f"{_culprit(array, index)} does not fit {dtype} ({low} to {high})" + _WIDER_TYPE
            )
        if largest is not None and number > largest:
            what = f"{_culprit(array, index)} is above {largest}, the format's largest integer"
            raise BadValue(Misfit(what, f'declare rs.Array("{dtype}", shape, as_bytes=True)'))


def _culprit(array: NDArray[Any], flat_index: Any) -> str:
    shown = preview(array.flat[flat_index])
    if not array.ndim:
        return shown
    return f"{shown} at {[int(i) for i in np.unravel_index(flat_index, array.shape)]}"


def _wrong_kind(value: Any, is_float: bool, dtype: np.dtype[Any]) -> BadValue:
    cure = NO_NULLS_INSIDE if value is None else _MAKE_INTEGERS if is_float else _MAKE_NUMBERS
    return BadValue(f"expected {dtype}, got {preview(value)}" + cure)
