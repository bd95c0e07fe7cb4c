"""Parses protobuf's wire format, and the Features in it, from untrusted bytes.

No length is trusted: each is checked against the number of bytes that remain.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcpy

from recstream._core.wire cimport FIRST, LONGEST_VARINT, SECOND, THIRD

from recstream._failures import BadValue

cnp.import_array()

cdef enum:
    # A tag's last three bits.
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5
    # The tags of numbers that are not packed.
    ONE_INTEGER = 0x08
    ONE_FLOAT = 0x0D


cdef inline int take_varint(Cursor* message, uint64_t* number) except -1:
    cdef int i
    number[0] = 0
    for i in range(min(LONGEST_VARINT, message.end - message.at)):
        number[0] |= <uint64_t>(message.at[i] & 0x7F) << (7 * i)
        if message.at[i] < 0x80:
            message.at += i + 1
            return 0
    raise BadValue("it has a varint that is truncated or too long")


cdef int take_item(Cursor* message, Item* item) except -1:
    """The general case of `next_item`, for any kind of field. `message` must not be empty."""
    cdef uint64_t size
    take_varint(message, &item.tag)
    if item.tag >> 3 == 0 or item.tag >> 32:
        raise BadValue("it has an invalid field number")
    if item.tag & 7 == VARINT:
        take_varint(message, &item.number)
        return True
    if item.tag & 7 == DELIMITED:
        take_varint(message, &size)
    elif item.tag & 7 == FIXED32 or item.tag & 7 == FIXED64:
        size = 4 if item.tag & 7 == FIXED32 else 8
    else:
        raise BadValue("it has a field with an unknown wire type")
    if size > <uint64_t>(message.end - message.at):
        raise BadValue("a field in it runs past the end of its message")
    item.body = Cursor(message.at, message.at + size)
    message.at += size
    return True


@cython.final
cdef class Feature:
    """Holds the values of one Feature at a time."""

    def __dealloc__(self):
        PyMem_Free(self.numbers)

    cdef void clear(self) noexcept:
        self.tag, self.count, self.blobs = 0, 0, None

    cdef int merge(self, Cursor message) except -1:
        """As in protobuf, a list extends an earlier list of its kind, and replaces any other."""
        cdef Item item
        while next_item(&message, &item):
            if item.tag != FIRST and item.tag != SECOND and item.tag != THIRD:
                continue
            if item.tag != self.tag:
                self.tag, self.count, self.blobs = item.tag, 0, ([] if item.tag == FIRST else None)
            if item.tag == FIRST:
                self.add_blobs(item.body)
            elif item.tag == SECOND:
                self.add_floats(item.body)
            else:
                self.add_integers(item.body)
        return 0

    cdef object values(self):
        """Returns a list of bytes, or a new array of float32 or int64."""
        if self.tag == 0 or self.tag == FIRST:
            return self.blobs or []
        cdef cnp.npy_intp count = self.count
        cdef cnp.ndarray array = cnp.PyArray_EMPTY(
            1, &count, cnp.NPY_FLOAT32 if self.tag == SECOND else cnp.NPY_INT64, False
        )
        if count:
            memcpy(cnp.PyArray_DATA(array), self.numbers, cnp.PyArray_NBYTES(array))
        return array

    cdef int add_blobs(self, Cursor message) except -1:
        cdef Item item
        while next_item(&message, &item):
            if item.tag == FIRST:
                self.blobs.append(
                    PyBytes_FromStringAndSize(<char*>item.body.at, item.body.end - item.body.at)
                )
                self.count += 1
        return 0

    cdef int add_floats(self, Cursor message) except -1:
        cdef Item item
        cdef Py_ssize_t size
        while next_item(&message, &item):
            if item.tag != FIRST and item.tag != ONE_FLOAT:
                continue
            size = item.body.end - item.body.at
            if size % 4:
                raise BadValue("it has a list of floats that ends in the middle of a float")
            if size:
                self.reserve(4 * self.count + size)
                memcpy(self.numbers + 4 * self.count, item.body.at, size)
                self.count += size // 4
        return 0

    cdef int add_integers(self, Cursor message) except -1:
        cdef Item item
        while next_item(&message, &item):
            if item.tag == ONE_INTEGER:
                self.add_integer(<int64_t>item.number)
            while item.tag == FIRST and item.body.at < item.body.end:
                take_varint(&item.body, &item.number)
                self.add_integer(<int64_t>item.number)
        return 0

    cdef int add_integer(self, int64_t number) except -1:
        self.reserve(8 * self.count + 8)
        (<int64_t*>self.numbers)[self.count] = number
        self.count += 1
        return 0

    cdef int reserve(self, Py_ssize_t size) except -1:
        if size <= self.capacity:
            return 0
        size = max(size, 2 * self.capacity)
        cdef void* grown = PyMem_Realloc(self.numbers, size)
        if grown == NULL:
            raise MemoryError()
        self.numbers, self.capacity = <uint8_t*>grown, size
        return 0
