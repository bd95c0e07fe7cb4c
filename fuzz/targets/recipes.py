"""Reads an input as a series of choices, and builds schemas and records from them."""

import math
import random
from dataclasses import dataclass

import numpy as np

import recstream as rs

FORMATS = ["tfrecord", "parquet", "webdataset", "hdf5", "idx", "megatron", "arrayrecord"]

_DTYPES = [
    *("bytes", "str", "bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]
_SHAPES = [(), (), (None,), (1,), (3,), (2, 2), (None, 2), (130,)]


def random_inputs(count, size):
    """Seeds for a target in which every input is a valid recipe."""
    rng = random.Random(0)
    return (rng.randbytes(size) for _ in range(count))


class Recipe:
    """An input that is consumed from its start. Once it runs out, every byte is 0."""

    def __init__(self, data):
        self._data, self._at = data, 0

    def take(self, size):
        self._at += size
        return self._data[self._at - size : self._at].ljust(size, b"\0")

    def below(self, limit):
        return int.from_bytes(self.take(1 if limit <= 256 else 2), "little") % limit

    def one_of(self, choices):
        return choices[self.below(len(choices))]

    def one_in(self, share):
        return self.below(share) == share - 1

    def rest(self):
        return self.take(max(0, len(self._data) - self._at))


@dataclass(frozen=True)
class Kind:
    """The type of one field."""

    dtype: str
    shape: tuple
    sequence: bool
    optional: bool
    as_bytes: bool

    @classmethod
    def chosen(cls, recipe):
        dtype, shape = recipe.one_of(_DTYPES), recipe.one_of(_SHAPES)
        sequence, optional, as_bytes = recipe.one_in(3), recipe.one_in(4), recipe.one_in(4)
        is_numbers = bool(shape) and dtype not in ("bytes", "str")
        return cls(dtype, shape, sequence, optional, as_bytes and is_numbers)

    @property
    def is_blob(self):
        return self.dtype in ("bytes", "str")

    def field(self):
        field = self.dtype
        if self.shape:
            field = rs.Array(field, self.shape, as_bytes=self.as_bytes)
        field = rs.Sequence(field) if self.sequence else field
        return rs.Optional(field) if self.optional else field

    def value(self, recipe):
        """Returns a valid value as nested lists, or None for an absent one."""
        if self.optional and recipe.one_in(3):
            return None
        if self.sequence:
            return [self._step(recipe) for _ in range(recipe.below(4))]
        return self._step(recipe)

    def _step(self, recipe):
        shape = [recipe.below(4) if length is None else length for length in self.shape]
        count = min(math.prod(shape), 6)  # a long array repeats its first values
        if self.is_blob:
            values = np.empty(count, object)
            values[:] = [self._blob(recipe) for _ in range(count)]
        elif self.dtype == "bool":
            values = np.frombuffer(recipe.take(count), np.uint8) % 2 == 1
        else:
            values = np.frombuffer(recipe.take(count * np.dtype(self.dtype).itemsize), self.dtype)
        if self.dtype.startswith("float"):  # no format promises to keep the bits of a NaN
            with np.errstate(invalid="ignore"):
                values = np.where(np.isnan(values), np.array(np.nan, self.dtype), values)
        return np.resize(values, shape).tolist()

    def _blob(self, recipe):
        blob = recipe.take(recipe.below(6)) * recipe.one_of([1, 1, 1, 30])
        return blob.decode(errors="replace") if self.dtype == "str" else blob

    def as_array(self, value):
        """Returns `value` as an array, or as an array for each step if their shapes may differ."""
        if value is None:
            return None
        dtype, shape = object if self.is_blob else self.dtype, [n or -1 for n in self.shape]
        if self.sequence and None in self.shape:
            return [np.array(step, dtype).reshape(shape) for step in value]
        return np.array(value, dtype).reshape([-1] * self.sequence + shape)[()]


def leaves(value):
    """Returns the numbers, texts or bytes in nested lists and arrays, as one flat list."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, list):
        return [leaf for part in value for leaf in leaves(part)]
    return [value]
