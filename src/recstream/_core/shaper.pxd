cimport cython
from libc.stdint cimport int64_t, uint64_t

from recstream._core.feature cimport Cursor, Feature


@cython.final
cdef class Shaper:
    cdef str key
    cdef bint optional, sequence
    cdef uint64_t tag  # the tag of the protobuf list that holds the values
    cdef object dtype  # None for blobs
    cdef bint one_blob, text, boolean, half, as_bytes
    cdef int64_t low, high  # for integers
    cdef tuple shape  # the shape of one step; -1 for an axis of any length
    cdef Py_ssize_t unit  # the number of values; if `ragged`, the number is a multiple of this
    cdef bint ragged
    cdef Py_ssize_t number  # its position among its decoder's shapers

    cdef object guessed(self, Feature feature)
    cdef object declared(self, Feature feature)
    cdef object scalar(self, Feature feature)
    cdef object unpacked(self, list blobs)
    cdef tuple shape_of(self, Py_ssize_t count)
    cdef int check_numbers(self, Feature feature) except -1
    cdef object blob_at(self, Cursor blob)
    cdef str decoded(self, const char* data, Py_ssize_t size)
