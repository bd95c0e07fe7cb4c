from libc.stdint cimport uint8_t

from recstream._core.values cimport Kind, Value


cdef Py_ssize_t packed_size(Kind kind, const Value* value) noexcept nogil
cdef uint8_t* put_packed(uint8_t* out, Kind kind, const Value* value) noexcept nogil
