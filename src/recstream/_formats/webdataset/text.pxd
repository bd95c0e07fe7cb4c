from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from recstream._core.values cimport Kind


# The buffer that a sample is written to. Bytes that do not fit are only counted, so an `Out` with
# no room measures a sample.
cdef struct Out:
    uint8_t* data
    Py_ssize_t size, room


cdef inline void put(Out* out, const void* data, Py_ssize_t size) noexcept nogil:
    if 0 < size <= out.room - out.size:
        memcpy(out.data + out.size, data, size)
    out.size += size


cdef inline void put_byte(Out* out, uint8_t byte) noexcept nogil:
    if out.size < out.room:
        out.data[out.size] = byte
    out.size += 1


cdef void put_number(Out* out, Kind kind, const void* number) noexcept nogil
cdef void put_string(Out* out, const uint8_t* text, Py_ssize_t size) noexcept nogil
cdef void put_base64(Out* out, const uint8_t* data, Py_ssize_t size) noexcept nogil
