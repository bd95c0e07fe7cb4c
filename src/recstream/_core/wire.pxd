# The parts of protobuf's wire format that Example uses.

from libc.stdint cimport uint8_t, uint64_t


cdef enum:
    # Tags of the length-delimited fields numbered 1, 2 and 3.
    FIRST = 0x0A
    SECOND = 0x12
    THIRD = 0x1A
    LONGEST_VARINT = 10


cdef inline Py_ssize_t varint_size(uint64_t number) noexcept nogil:
    cdef Py_ssize_t size = 1
    while number >= 0x80:
        number >>= 7
        size += 1
    return size


cdef inline uint8_t* put_varint(uint8_t* out, uint64_t number) noexcept nogil:
    while number >= 0x80:
        out[0] = <uint8_t>(number | 0x80)
        number >>= 7
        out += 1
    out[0] = <uint8_t>number
    return out + 1


cdef inline Py_ssize_t wrapped(Py_ssize_t size) noexcept nogil:
    """The size of a length-delimited field that holds `size` bytes."""
    return 1 + varint_size(size) + size


cdef inline uint8_t* put_head(uint8_t* out, uint8_t tag, Py_ssize_t size) noexcept nogil:
    """Starts a length-delimited field that holds `size` bytes."""
    out[0] = tag
    return put_varint(out + 1, size)
