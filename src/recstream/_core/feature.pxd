cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from recstream._core.wire cimport FIRST, SECOND, THIRD


# The unread part of a message.
cdef struct Cursor:
    const uint8_t* at
    const uint8_t* end


# One field of a message.
cdef struct Item:
    uint64_t tag
    uint64_t number  # a varint's value
    Cursor body  # any other field's bytes


cdef int take_item(Cursor* message, Item* item) except -1


cdef inline int next_item(Cursor* message, Item* item) except -1:
    """Reads the next field into `item`, or returns False at the end. Short fields need no call."""
    cdef const uint8_t* at = message.at
    cdef Py_ssize_t room = message.end - at - 2  # after a tag and a size of one byte each
    if at == message.end:
        return False
    if room < 0 or at[1] > min(room, 0x7F) or at[0] not in (FIRST, SECOND, THIRD):
        return take_item(message, item)
    item.tag, item.body = at[0], Cursor(at + 2, at + 2 + at[1])
    message.at = item.body.end
    return True


cdef inline int enter(Cursor* message, uint64_t tag) except -1:
    """If the rest of `message` is one field with that tag, moves into the field and returns True.
    """
    cdef Item item
    if not next_item(message, &item) or item.tag != tag or message.at != message.end:
        return False
    message[0] = item.body
    return True


cdef inline int enter_blob(Cursor* entry) except -1:
    """If a map entry is a key followed by a single blob, moves into the blob and returns True."""
    cdef Item key
    if not next_item(entry, &key) or key.tag != FIRST:
        return False
    return enter(entry, SECOND) and enter(entry, FIRST) and enter(entry, FIRST)


@cython.final
cdef class Feature:
    cdef uint64_t tag  # the tag of its BytesList, FloatList or Int64List; 0 if it has none
    cdef Py_ssize_t count  # the number of values
    cdef list blobs
    cdef uint8_t* numbers  # int64 or float32; the buffer is reused for the next feature
    cdef Py_ssize_t capacity  # of `numbers`, in bytes

    cdef void clear(self) noexcept
    cdef int merge(self, Cursor message) except -1
    cdef object values(self)
    cdef int add_blobs(self, Cursor message) except -1
    cdef int add_floats(self, Cursor message) except -1
    cdef int add_integers(self, Cursor message) except -1
    cdef int add_integer(self, int64_t number) except -1
    cdef int reserve(self, Py_ssize_t size) except -1
