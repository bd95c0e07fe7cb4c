cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t


# The unread part of a message.
cdef struct Cursor:
    const uint8_t* at
    const uint8_t* end


# One field of a message.
cdef struct Item:
    uint64_t tag
    uint64_t number  # a varint's value
    Cursor body  # any other field's bytes


cdef int next_item(Cursor* message, Item* item) except -1


@cython.final
cdef class Feature:
    cdef uint64_t tag  # of its BytesList, FloatList or Int64List; 0 if it has none
    cdef Py_ssize_t count  # of values
    cdef list blobs
    cdef uint8_t* numbers  # int64 or float32; kept from one feature to the next
    cdef Py_ssize_t capacity  # of `numbers`, in bytes

    cdef void clear(self) noexcept
    cdef int merge(self, Cursor message) except -1
    cdef object values(self)
    cdef int add_blobs(self, Cursor message) except -1
    cdef int add_floats(self, Cursor message) except -1
    cdef int add_integers(self, Cursor message) except -1
    cdef int add_integer(self, int64_t number) except -1
    cdef int reserve(self, Py_ssize_t size) except -1
