"""Checks a Feature against a column, and converts it to the column's dtype and shape."""

cimport cython
from libc.math cimport INFINITY, fabs

from recstream._core.wire cimport FIRST, SECOND, THIRD

import math

import numpy as np

from recstream._failures import BadValue
from recstream._wording import counted

cdef dict LIST_NAMES = {FIRST: "bytes", SECOND: "floats", THIRD: "integers"}
# The smallest number that rounds to infinity as a float16.
cdef float HALF_OVERFLOW = 65520


@cython.final
cdef class Shaper:
    def __init__(self, column, Py_ssize_t number):
        self.number = number
        self.key, self.optional, self.sequence = column.key, column.optional, column.sequence
        self.text, self.boolean = column.dtype == "str", column.dtype == "bool"
        self.half = column.dtype == "float16"
        self.shape = tuple([-1 if length is None else length for length in column.shape])
        self.unit, self.ragged = math.prod(column.fixed_shape), None in column.shape
        self.tag = FIRST
        if column.dtype in ("bytes", "str"):
            self.one_blob = not column.shape
            return
        self.dtype = np.dtype(column.dtype)
        self.as_bytes = column.as_bytes or column.dtype == "float64"
        if not self.as_bytes:
            self.tag = SECOND if self.dtype.kind == "f" else THIRD
        if self.boolean:
            self.low, self.high = 0, 1
        elif self.tag == THIRD:
            self.low, self.high = np.iinfo(self.dtype).min, min(np.iinfo(self.dtype).max, 2**63 - 1)

    cdef object guessed(self, Feature feature):
        """Returns the values as stored, or a scalar if one was expected and there is one value."""
        if feature.count == 1 and not self.shape:
            return self.scalar(feature)
        if feature.tag == 0 and self.dtype is not None:
            return np.empty(0, self.dtype)
        return feature.values()

    cdef object declared(self, Feature feature):
        if feature.tag != self.tag:
            found = LIST_NAMES.get(feature.tag, "no list")
            raise BadValue(f"it holds {found}, not {LIST_NAMES[self.tag]}", self.key)
        if self.as_bytes:
            return self.unpacked(feature.blobs)
        shape = self.shape_of(feature.count)
        self.check_numbers(feature)
        if self.text:
            feature.blobs = [self.decoded(blob, len(blob)) for blob in feature.blobs]
        if not shape:
            return self.scalar(feature)
        if self.dtype is not None:
            return feature.values().astype(self.dtype, copy=False).reshape(shape)
        if len(shape) == 1:
            return feature.blobs
        return np.array(feature.blobs, object).reshape(shape).tolist()

    cdef object scalar(self, Feature feature):
        if feature.tag == FIRST:
            return feature.blobs[0]
        if feature.tag == SECOND:
            return (<float*>feature.numbers)[0]
        if self.boolean:
            return (<int64_t*>feature.numbers)[0] != 0
        return (<int64_t*>feature.numbers)[0]

    cdef object unpacked(self, list blobs):
        if len(blobs) != 1 or len(blobs[0]) % self.dtype.itemsize:
            raise BadValue(f"it is not one bytes value that holds {self.dtype}", self.key)
        array = np.frombuffer(blobs[0], self.dtype)
        array = array.reshape(self.shape_of(array.size))
        return array.copy() if self.shape else array.item()

    cdef tuple shape_of(self, Py_ssize_t count):
        if self.ragged and self.unit and count % self.unit == 0:
            return (count // self.unit, *self.shape[1:])
        if count == self.unit:
            return (0, *self.shape[1:]) if self.ragged else self.shape
        values = counted(count, "value")
        raise BadValue(f"it has {values}, which does not fit shape {self.shape}", self.key)

    cdef int check_numbers(self, Feature feature) except -1:
        """Checks that each number fits the column's dtype. The feature's tag must match."""
        cdef const int64_t* integers = <const int64_t*>feature.numbers
        cdef const float* floats = <const float*>feature.numbers
        cdef Py_ssize_t i
        if self.tag == THIRD:
            for i in range(feature.count):
                if not self.low <= integers[i] <= self.high:
                    raise BadValue(f"{integers[i]} does not fit {self.dtype}", self.key)
        elif self.tag == SECOND and self.half:
            for i in range(feature.count):
                if HALF_OVERFLOW <= fabs(floats[i]) < INFINITY:
                    raise BadValue(f"{floats[i]} does not fit float16", self.key)
        return 0

    cdef object blob_at(self, Cursor blob):
        cdef const char* data = <const char*>blob.at
        return self.decoded(data, blob.end - blob.at) if self.text else data[:blob.end - blob.at]

    cdef str decoded(self, const char* data, Py_ssize_t size):
        try:
            return data[:size].decode("utf-8")
        except UnicodeDecodeError:
            raise BadValue("it is not UTF-8 text", self.key) from None
