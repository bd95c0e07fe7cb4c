"""Converts Python values into `Value`s, for any format.

A slot accepts only *plain* values by itself: values that are clearly valid and need no conversion
in Python. Every other value goes to the field's own check, which makes it plain or reports what is
wrong with it.
"""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_IsContiguous
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, fabsf
from libc.string cimport memchr, memcpy

from math import prod

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef dict KINDS = {
    "bool": BOOL,
    "uint8": UINT8, "uint16": UINT16, "uint32": UINT32, "uint64": UINT64,
    "int8": INT8, "int16": INT16, "int32": INT32, "int64": INT64,
    "float16": FLOAT16, "float32": FLOAT32, "float64": FLOAT64,
    "bytes": BYTES, "str": TEXT,
}
cdef frozenset NUMPY_INTEGERS = frozenset([np.dtype(code).type for code in "bBhHiIlLqQ"])
cdef frozenset NUMPY_FLOATS = frozenset([np.float16, np.float32, np.float64])

cdef object NUMPY_BOOL = np.bool_
cdef double EXACT = 2**24  # up to here, float32 holds every integer


def reaches_float32_exact(cnp.ndarray array not None):
    """Whether a plain float32 array has a finite value of magnitude `EXACT` or more."""
    if not is_plain_array(array) or cnp.PyArray_TYPE(array) != cnp.NPY_FLOAT32:
        raise TypeError("the array is not plain float32")
    cdef const float* numbers = <const float*>cnp.PyArray_DATA(array)
    cdef float limit = <float>EXACT
    cdef Py_ssize_t i
    cdef int found = 0
    for i in range(cnp.PyArray_SIZE(array)):  # branch-free, so that the compiler vectorises it
        found |= (fabsf(numbers[i]) >= limit) & (fabsf(numbers[i]) < <float>INFINITY)
    return found != 0


@cython.final
cdef class Values:
    """An array of `Value`s. It owns the data that they point to."""

    def __cinit__(self, Py_ssize_t count):
        self.items = <Value*>PyMem_Calloc(count, sizeof(Value))
        if self.items == NULL:
            raise MemoryError()
        self.count, self.nbytes = count, count * sizeof(Value)

    def __dealloc__(self):
        self.clear()
        PyMem_Free(self.items)

    cdef void clear(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.count):
            set_owner(&self.items[i], NULL)


cdef inline void set_owner(Value* value, PyObject* owner) noexcept:
    cdef PyObject* previous = value.owner
    value.owner = owner
    Py_XDECREF(previous)


cdef inline bint point(Value* value, const void* data, Py_ssize_t count, object owner) noexcept:
    Py_INCREF(owner)
    set_owner(value, <PyObject*>owner)
    value.data = <const uint8_t*>data
    value.count = count
    return True


cdef inline bint is_list(object given) noexcept:
    return type(given) is list or type(given) is tuple


cdef inline bint is_plain_array(object given) noexcept:
    """Whether `given` is exactly an ndarray, and is contiguous, aligned and in native byte order.
    """
    return cnp.PyArray_CheckExact(given) and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>given)


@cython.final
cdef class Slot:
    """The compiled form of a `Column`.

    `make_plain(value)` returns a plain value or raises `BadValue`. `on_coarse(number)` is called
    the first time that a float32 slot rounds a wider float beyond `EXACT` by itself.

    Each `take` method returns whether it accepted the value.
    """

    def __init__(self, column, make_plain, on_coarse=None):
        self.key = column.key
        self.kind = KINDS[column.dtype]
        self.as_bytes = column.as_bytes
        self.optional = column.optional
        self.sequence = column.sequence
        self.grouped = column.place is not None
        self.labels = column.labels
        self.capped = self.kind == UINT64 and column.largest is not None
        self.nul_free = column.nul_free
        self.make_plain = make_plain
        self.on_coarse = on_coarse
        self.largest_float = FLT_MAX if on_coarse is None else EXACT
        if len(column.shape) > 32:
            raise ValueError("a slot has at most 32 dimensions")
        self.ndim = len(column.shape)
        for axis, length in enumerate(column.shape):
            self.shape[axis] = -1 if length is None else length
        self.single = not (self.ndim or self.sequence or is_blob(self.kind))
        if self.sequence and not (is_blob(self.kind) or None in column.shape):
            self.step_size = min(prod(column.shape), PY_SSIZE_T_MAX // 8)
        dtype = np.dtype(object if is_blob(self.kind) else column.dtype)
        self.itemsize = dtype.itemsize
        self.type_number = dtype.num
        if self.labels is not None:
            ids = self.labels.values()
            low, high = next(iter(ids)), next(reversed(ids))
            self.low, self.high = low, high
            if high - low >= len(ids):
                self.label_numbers = np.fromiter(ids, np.int64, len(ids))
        elif self.kind == BOOL:
            self.low, self.high = 0, 1
        elif is_integer(self.kind):
            # Python integers from 2**63 on arrive as arrays, through `make_plain`.
            self.low, self.high = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)

    cdef int fill(self, Value* value, object given) except -1:
        if self.single and self.take_number(&value.scalar, given):
            value.data, value.count = <const uint8_t*>&value.scalar, 1
        elif not self.take(value, given) and not self.take(value, self.make_plain(given)):
            raise SystemError(f"the check of {self.key!r} gave a value that is not plain")
        return 0

    cdef int take(self, Value* value, object given) except -1:
        if given is None:
            value.count = ABSENT
            return self.optional
        if self.sequence and is_list(given):
            return self.take_parts(value, given, True)
        if self.sequence:
            return self.take_stacked_steps(value, given)
        return self.take_step(value, given)

    cdef int take_step(self, Value* value, object given) except -1:
        if not is_blob(self.kind):
            return self.take_numbers(value, given)
        if self.ndim == 0:
            return self.take_blob(value, given)
        if is_list(given):
            return self.takes_length(len(given)) and self.take_parts(value, given, False)
        return self.has_shape(given, 0) and self.take_parts(value, given.ravel().tolist(), False)

    cdef int take_stacked_steps(self, Value* value, object given) except -1:
        if not self.step_size or not self.take_array(value, given, 1):
            return False
        value.parts, value.count = NULL, len(given)
        return True

    cdef int take_numbers(self, Value* value, object given) except -1:
        cdef Py_ssize_t i, count
        if self.ndim == 0 and self.take_number(&value.scalar, given):
            value.data = <const uint8_t*>&value.scalar
            value.count = 1
            return True
        if is_list(given) and self.takes_length(len(given)):
            given = tuple(given)
            count = len(given)
            numbers = PyBytes_FromStringAndSize(NULL, count * self.itemsize)
            for i in range(count):
                if not self.take_number(
                    PyBytes_AS_STRING(numbers) + i * self.itemsize, (<tuple>given)[i]
                ):
                    return False
            return point(value, PyBytes_AS_STRING(numbers), count, numbers)
        return self.take_array(value, given, 0)

    cdef int take_array(self, Value* value, object given, int leading) except -1:
        if self.labels is not None or not self.has_shape(given, leading):
            return False
        cdef const uint8_t* data = <const uint8_t*>cnp.PyArray_DATA(given)
        cdef Py_ssize_t i, count = cnp.PyArray_SIZE(given)
        if self.capped:
            for i in range(count):
                if (<const int64_t*>data)[i] < 0:
                    return False
        return point(value, data, count, given)

    cdef inline int take_number(self, void* out, object given) except -1:
        cdef int overflow = 0
        cdef int64_t whole
        cdef double real
        cdef float single
        if self.labels is not None:
            if type(given) is str:
                given = self.labels.get(given)
            elif type(given) is not int and type(given) not in NUMPY_INTEGERS:
                return False
            elif not self.is_label(PyLong_AsLongLongAndOverflow(given, &overflow)):
                return False
        if is_integer(self.kind):
            if type(given) is NUMPY_BOOL:
                given = bool(given)
            if not (type(given) is int or type(given) is bool or type(given) in NUMPY_INTEGERS):
                return False
            whole = PyLong_AsLongLongAndOverflow(given, &overflow)
            if overflow or not self.low <= whole <= self.high:
                return False
            if self.itemsize == 8:
                memcpy(out, &whole, 8)
            elif self.itemsize == 1:
                memcpy(out, &whole, 1)
            else:
                memcpy(out, &whole, self.itemsize)
            return True
        if type(given) is float:
            real = PyFloat_AS_DOUBLE(given)
        elif type(given) in NUMPY_FLOATS:
            real = given
        elif type(given) is int:
            real = PyLong_AsLongLongAndOverflow(given, &overflow)
            if overflow or fabs(real) > EXACT:
                return False
        else:
            return False
        if self.kind == FLOAT64:
            memcpy(out, &real, 8)
            return True
        if self.kind == FLOAT16:
            return False
        if fabs(real) > self.largest_float and not self.take_large_float(given, real):
            return False
        single = <float>real
        memcpy(out, &single, 4)
        return True

    cdef bint is_label(self, int64_t number) noexcept:
        """Whether `number` is a label's number. The caller checks the range `low` to `high`."""
        if self.label_numbers is None:
            return True
        cdef const int64_t* first = <const int64_t*>cnp.PyArray_DATA(self.label_numbers)
        cdef Py_ssize_t half, count = cnp.PyArray_DIM(self.label_numbers, 0)
        while count > 1:
            half = count // 2
            first += half if first[half] <= number else 0
            count -= half
        return first[0] == number

    cdef int take_large_float(self, object given, double real) except -1:
        if fabs(real) > FLT_MAX:
            return False
        if isinstance(given, float):  # of NumPy's floats, only float64 is a subclass of float
            self.largest_float = FLT_MAX
            self.on_coarse(real)
        return True

    cdef int take_blob(self, Value* value, object given) except -1:
        cdef Py_ssize_t size
        cdef const char* text
        cdef Py_buffer* view
        if self.kind == TEXT:
            if type(given) is not str:
                return False
            if PyUnicode_IS_ASCII(given):
                text = PyUnicode_AsUTF8AndSize(given, &size)
            else:  # PyUnicode_AsUTF8AndSize would cache a copy in the caller's string
                try:
                    given = (<str>given).encode("utf-8")
                except UnicodeEncodeError:
                    return False
                text, size = PyBytes_AS_STRING(given), PyBytes_GET_SIZE(given)
            if self.nul_free and memchr(text, 0, size) != NULL:
                return False
            return point(value, text, size, given)
        if type(given) is bytes:
            return point(value, PyBytes_AS_STRING(given), PyBytes_GET_SIZE(given), given)
        if is_plain_array(given) and cnp.PyArray_TYPE(given) == cnp.NPY_UINT8:
            return cnp.PyArray_NDIM(given) > 0 and point(
                value, cnp.PyArray_DATA(given), cnp.PyArray_SIZE(given), given
            )
        if type(given) is not bytearray and type(given) is not memoryview:
            return False
        try:
            # With a private view, nobody else can release it or resize the underlying buffer.
            given = PyMemoryView_FromObject(given)
        except ValueError:
            return False
        view = PyMemoryView_GET_BUFFER(given)
        if view.itemsize != 1 or not PyBuffer_IsContiguous(view, b"C"):
            return False
        return point(value, view.buf, view.len, given)

    cdef int take_parts(self, Value* value, object given, bint steps) except -1:
        cdef tuple items = tuple(given)
        cdef Values parts = Values(len(items))
        cdef Py_ssize_t i
        for i in range(parts.count):
            if steps and not self.take_step(&parts.items[i], items[i]):
                return False
            if not steps and not self.take_blob(&parts.items[i], items[i]):
                return False
        value.parts = parts.items
        return point(value, NULL, parts.count, parts)

    cdef bint has_shape(self, object array, int leading) noexcept:
        """Whether `array` is plain, of this slot's dtype, and of its shape after `leading` axes."""
        cdef int axis
        if not is_plain_array(array) or cnp.PyArray_NDIM(array) != leading + self.ndim:
            return False
        if not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), self.type_number):
            return False
        for axis in range(self.ndim):
            if -1 != self.shape[axis] != cnp.PyArray_DIM(array, leading + axis):
                return False
        return True

    cdef bint takes_length(self, Py_ssize_t length) noexcept:
        return self.ndim == 1 and (self.shape[0] == -1 or self.shape[0] == length)
