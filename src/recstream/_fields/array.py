"""The array field. A scalar is an array with no dimensions."""

from __future__ import annotations

import copy
import mmap
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recstream._core import containers
from recstream._core.columnar import Blobs, Columnar, Lists, stacked
from recstream._failures import BadValue
from recstream._fields import blobs, numbers
from recstream._fields.base import Column, Field, Traits, declarers_cure
from recstream._fields.steps import keep
from recstream._fields.times import Time
from recstream._message import Advice, Option
from recstream._wording import preview, suggestion
from recstream.errors import SchemaError

_BLOBS = {"bytes": blobs.plain_bytes, "str": blobs.plain_text}
_MOST_DIMENSIONS = 31  # a batch adds one, and NumPy 1 stops at 32
OR_AS_JSON = '; if its keys vary, store json.dumps(value) in a "str" field, or leave it out'
_OR_A_FIELD = Advice(", or a field such as rs.Array(dtype, shape)", for_converter="")
_RESHAPE = declarers_cure("; reshape it, or declare its shape")


class Array(Field):
    """A field that holds an array of numbers, text, bytes or times.

    The field accepts NumPy arrays in any stride or byte order, nested lists, and other
    array-likes. Values are converted to `dtype`. An integer type accepts only integers that fit,
    and never floats. A float type rounds, but a number that overflows it makes a bad record.

    For a single value, put the type's name in the schema instead, as in `{"id": "int64"}`.

    Args:
        dtype: The type of the values: `"bool"`, `"int8"` to `"int64"`, `"uint8"` to `"uint64"`,
            `"float16"`, `"float32"`, `"float64"`, `"str"`, `"bytes"`, or a time type such as
            `"datetime64[us]"` or `"timedelta64[s]"`. The matching NumPy dtypes, and Python's
            `int`, `bool`, `str` and `bytes`, also work.
        shape: A tuple of at most 31 positive lengths. The first may be `None`, which lets that
            length vary between records. A single integer or `None` means one dimension.
        as_bytes: If true, TFRecord, ArrayRecord and Parquet store the array as one little-endian
            bytes value, which is smaller and faster for pixels. By default they store lists,
            except that TFRecord and ArrayRecord always store float64 as bytes. This option is
            not allowed for `"str"` or `"bytes"`.

    Raises:
        SchemaError: An argument is not valid.

    Example:
        Token ids of any length, and pixels of a fixed shape:

            schema = {
                "tokens": rs.Array("int32", (None,)),
                "pixels": rs.Array("uint8", (28, 28), as_bytes=True),
            }
    """

    def __init__(
        self, dtype: DTypeLike, shape: int | Iterable[int | None] | None, *, as_bytes: bool = False
    ) -> None:
        self._name = _dtype_name(dtype)
        self._time = Time.parse(self._name)
        self._dtype = "int64" if self._time else self._name  # the stored dtype
        self._version = 2 if self._time else 1
        self._shape = _shape(shape)
        self._as_bytes = bool(as_bytes)
        # The format's limits, set by `_fit`.
        self._largest: int | None = None
        self._most_values: int | None = None
        self._nul_free = False
        if as_bytes and self._dtype in _BLOBS:
            raise SchemaError(
                Option("as_bytes") + f' is for numbers; leave it out for "{self._dtype}"'
            )

    @property
    def dtype(self) -> str:
        """The name of the values' type, such as `"int32"`."""
        return self._name

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The declared shape. Its first length is `None` if that length may vary."""
        return self._shape

    @property
    def as_bytes(self) -> bool:
        """Whether the field was declared with `as_bytes=True`."""
        return self._as_bytes

    def __repr__(self) -> str:
        if not self._shape and not self._as_bytes:
            return f'"{self._name}"'
        option = ", as_bytes=True" if self._as_bytes else ""
        return f'rs.Array("{self._name}", {self._shape}{option})'

    def _spec(self) -> dict[str, Any]:
        return {
            "type": "Array",
            "dtype": self._name,
            "shape": list(self._shape),
            "as_bytes": self._as_bytes,
        }

    def _fit(self, traits: Traits) -> Array:
        fitted = copy.copy(self)
        fitted._most_values = traits.largest_record
        fitted._nul_free = self._dtype == "str" and not traits.text_has_nul
        if self._dtype not in _BLOBS:
            dtype = np.dtype(self._dtype)
            if self._as_bytes or dtype.kind == "f":
                fitted._most_values //= dtype.itemsize
            elif dtype.kind == "u" and np.iinfo(dtype).max > traits.largest_listed_int:
                fitted._largest = traits.largest_listed_int
        return fitted

    def _columns(self, name: str) -> list[Column]:
        column = Column(
            name,
            self._dtype,
            self._shape,
            self._as_bytes,
            largest=self._largest,
            nul_free=self._nul_free,
            time=self._name if self._time else None,
        )
        return [column]

    def _check(self, value: Any) -> Any:
        if self._dtype in _BLOBS:
            return self._check_blobs(value)
        dtype = np.dtype(self._dtype)
        array = self._as_numbers(value)
        if array.shape == (0,) and self._shape[:1] == (None,):
            array = array.reshape([length or 0 for length in self._shape])
        # Check the shape first, so that an oversized array is never copied. The exception is a
        # single object that is not a number, for which `cast` has the better message.
        if array.ndim or array.dtype != object:
            self._check_shape(array.shape, array.size, value)
        plain = numbers.cast(array, dtype, self._largest)
        self._check_shape(plain.shape, plain.size, value)
        return plain

    def _as_numbers(self, value: Any) -> NDArray[Any]:
        if self._time:
            return self._time.ticks_in(value)
        return numbers.as_array(value, np.dtype(self._dtype))

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        if self._dtype in _BLOBS:
            return self._check_blob_rows(rows, self._shape)
        if isinstance(rows, Lists) and self._shape[:1] == (None,):
            plain = self._check_stack(stacked(rows.values), self._shape[1:])
            return None if plain is None else Lists(rows.offsets, plain)
        return self._check_stack(stacked(rows), self._shape)

    def _check_stack(self, rows: Any, shape: tuple[int | None, ...]) -> NDArray[Any] | None:
        if rows is None or rows.dtype == object or not len(rows):
            return None
        rows = self._as_numbers(rows)
        is_too_large = self._most_values is not None and rows.size // len(rows) > self._most_values
        if is_too_large or not _fits(rows.shape[1:], shape):
            return None
        return numbers.cast(rows, np.dtype(self._dtype), self._largest)

    def _check_blob_rows(self, rows: Columnar, shape: tuple[int | None, ...]) -> Columnar | None:
        """Checks rows of bytes or text, and flattens each row's values into one list."""
        if not shape:
            if not isinstance(rows, Blobs) or rows.is_text != (self._dtype == "str"):
                return None
            return None if self._nul_free and not rows.data.all() else rows
        if not isinstance(rows, Lists) or shape[0] not in (None, rows.common_length()):
            return None
        inner = self._check_blob_rows(rows.values, shape[1:])
        if isinstance(inner, Lists):
            return Lists(inner.offsets[rows.offsets], inner.values)
        return None if inner is None else Lists(rows.offsets, inner)

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        return self._largest is None and numbers.is_plain(rows, self._dtype)

    def _check_blobs(self, value: Any) -> Any:
        make_plain = blobs.nul_free_text if self._nul_free else _BLOBS[self._dtype]
        if not self._shape:
            containers.refuse_masked(value)
            value = containers.file_in(value)
            is_wrapped = isinstance(value, np.ndarray) and not value.ndim
            return make_plain(value.item() if is_wrapped else value)
        parts, shape = [value], []
        for expected in self._shape:
            if any(isinstance(part, (str, bytes, bytearray, mmap.mmap)) for part in parts):
                raise self._wrong_shape(value)
            try:
                lengths = {len(part) for part in parts} or {expected or 0}
            except TypeError:
                raise self._wrong_shape(value) from None
            if len(lengths) > 1 or expected not in (None, *lengths):
                raise self._wrong_shape(value)
            shape.append(lengths.pop())
            parts = [inner for part in parts for inner in containers.items_of(part)]
        plain = np.empty(len(parts), object)
        plain[:] = [keep(make_plain(part)) for part in parts]
        return plain.reshape(shape)

    def _check_shape(self, shape: tuple[int, ...], count: int, value: Any) -> None:
        if not _fits(shape, self._shape):
            raise self._wrong_shape(value, shape)
        if self._most_values is not None and count > self._most_values:
            raise BadValue(
                f"its {count:,} values are more than one record can hold; "
                "split it into several records"
            )

    def _wrong_shape(self, value: Any, shape: tuple[int, ...] = ()) -> BadValue:
        expected = f"shape {self._shape}" if self._shape else f"a single {self._name}"
        got = f"shape {shape}" if shape else preview(value)
        return BadValue(f"expected {expected}, got {got}" + _RESHAPE)


def as_field(declared: object) -> Field:
    """Returns the field for an entry of a flat schema, which may be just a type or its name."""
    if isinstance(declared, Field):
        return declared
    if isinstance(declared, type) and issubclass(declared, Field):
        raise SchemaError(f"call the field type, as in rs.{declared.__name__}(...)")
    return Array(_dtype_name(declared), ())


def _fits(shape: tuple[int, ...], declared: tuple[int | None, ...]) -> bool:
    if declared[:1] == (None,):
        return len(shape) == len(declared) and shape[1:] == declared[1:]
    return shape == declared


def _dtype_name(declared: Any) -> str:
    if declared is float or (isinstance(declared, str) and declared == "float"):
        raise SchemaError(
            '"float" is ambiguous; declare "float32", as TensorFlow uses, or "float64"'
        )
    if declared is int or (isinstance(declared, str) and declared == "int"):
        return "int64"  # NumPy 1 would make it int32 on Windows
    if hasattr(declared, "tz") and hasattr(declared, "unit"):  # pandas' time zone dtype
        declared = str(declared)
    names = (*numbers.DTYPES, *_BLOBS)
    name = None
    if isinstance(declared, str) and declared.lower() in names:
        name = declared.lower()
    elif isinstance(declared, str) and Time.parse(declared):
        name = declared
    elif declared is dict:
        raise SchemaError('declare the fields of the dict, as in {"x": "int64"}' + OR_AS_JSON)
    elif isinstance(declared, (str, type, np.dtype)):
        try:
            dtype = np.dtype(declared)
            name = {"U": "str", "S": "bytes"}.get(dtype.kind, dtype.name)
        except (TypeError, ValueError, SyntaxError):
            name = str(declared)
    if time := Time.parse(name or ""):
        return str(time)
    if name not in names:
        raise SchemaError(
            f"{preview(name or declared)} is not a type that can be stored"
            f"{suggestion(name or '', names)}; use one of {', '.join(names)}, "
            "datetime64[us]" + _OR_A_FIELD
        )
    return name


def _shape(declared: Any) -> tuple[int | None, ...]:
    try:
        lengths = declared if isinstance(declared, Iterable) else [declared]
        shape = tuple(None if length is None else operator.index(length) for length in lengths)
    except TypeError:
        raise SchemaError(
            f"a shape is a tuple of integers, such as (None, 4), not {preview(declared)}"
        ) from None
    if len(shape) > _MOST_DIMENSIONS:
        raise SchemaError(f"an array has at most {_MOST_DIMENSIONS} dimensions; flatten some")
    if None in shape[1:] or any(length is not None and not 0 < length < 2**48 for length in shape):
        raise SchemaError(
            f"the lengths in {shape} must be positive; only the first may vary, as None"
        )
    return shape
