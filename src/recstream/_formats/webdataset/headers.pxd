from libc.stdint cimport uint8_t, uint64_t


cdef enum:
    BLOCK = 512


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + BLOCK - 1) & -BLOCK


cdef void put_header(uint8_t* out, const uint8_t* blank, uint64_t size) noexcept nogil
