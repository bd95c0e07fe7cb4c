cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, NAN, ldexp
from libc.stdint cimport int64_t, uint8_t, uint16_t


cdef enum Kind:
    # Integers first, then floats, then blobs: `is_integer` and `is_blob` rely on the order.
    BOOL, UINT8, UINT16, UINT32, UINT64, INT8, INT16, INT32, INT64
    FLOAT16, FLOAT32, FLOAT64
    BYTES, TEXT


cdef inline bint is_integer(Kind kind) noexcept nogil:
    return kind <= INT64


cdef inline bint is_blob(Kind kind) noexcept nogil:
    return kind >= BYTES


cdef inline double from_half(uint16_t bits) noexcept nogil:
    """Returns the value of the float16 with those bits."""
    cdef int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF
    cdef double size = ldexp(fraction + 0x400, exponent - 25) if exponent else ldexp(fraction, -24)
    if exponent == 0x1F:
        size = NAN if fraction else INFINITY
    return -size if bits >> 15 else size


cdef enum:
    ABSENT = -1


# One value in a form that can be read without the GIL.
cdef struct Value:
    const uint8_t* data  # numbers of the slot's dtype, or one blob's bytes
    Value* parts  # replaces `data` for an array's blobs, or for non-contiguous steps
    Py_ssize_t count  # the number of numbers, bytes, parts or steps; ABSENT if omitted
    Py_ssize_t size, outer_size  # set by the encoder when it measures, and used when it emits
    int64_t scalar  # where `data` points for a single number
    PyObject* owner  # keeps `data` or `parts` alive; an owned reference, or NULL


@cython.final
cdef class Values:
    cdef Value* items
    cdef Py_ssize_t count
    cdef object base  # keeps alive the data of the items that have no owner
    cdef Py_ssize_t nbytes  # the total size of the items and the base

    cdef void clear(self) noexcept


@cython.final
cdef class Slot:
    cdef readonly str key
    cdef Kind kind
    cdef Py_ssize_t itemsize
    cdef bint as_bytes, optional, sequence
    cdef bint grouped  # whether a record holds the value inside a nested dict
    cdef bint single  # whether the value is a single number
    cdef Py_ssize_t step_size  # how many numbers each step has, if that is fixed
    cdef int type_number  # NumPy's type number
    cdef int64_t low, high  # for integers
    cdef bint capped  # uint64 that must stay below 2**63
    cdef bint nul_free
    cdef dict labels
    cdef object label_numbers  # the valid labels as a sorted array, if `low` to `high` has gaps
    cdef double largest_float  # a float32 slot accepts floats up to this size with no further check
    cdef object on_coarse
    cdef int ndim
    cdef Py_ssize_t shape[32]  # -1 for an axis of any length
    cdef object make_plain

    cdef int fill(self, Value* value, object given) except -1
    cdef int take(self, Value* value, object given) except -1
    cdef int take_step(self, Value* value, object given) except -1
    cdef inline int take_number(self, void* out, object given) except -1
    cdef bint is_label(self, int64_t number) noexcept
    cdef int take_large_float(self, object given, double real) except -1
    cdef int take_numbers(self, Value* value, object given) except -1
    cdef int take_array(self, Value* value, object given, int leading) except -1
    cdef int take_stacked_steps(self, Value* value, object given) except -1
    cdef int take_blob(self, Value* value, object given) except -1
    cdef int take_parts(self, Value* value, object given, bint steps) except -1
    cdef bint has_shape(self, object array, int leading) noexcept
    cdef bint takes_length(self, Py_ssize_t length) noexcept
