from libc.stdint cimport uint8_t, uint32_t


cdef enum:
    CHUNK_FRAME = 12  # length, type and CRC


# Rows of an image, or of one pass of an interlaced image.
cdef struct Rows:
    uint8_t* first
    const uint8_t* above  # the row before the first; zeros at the top
    Py_ssize_t count, size
    Py_ssize_t step  # the bytes in a pixel, at least 1


cdef void filter_rows(Rows rows, bint swap, uint8_t* lines) noexcept nogil
cdef bint has_known_filters(const uint8_t* lines, Py_ssize_t count, Py_ssize_t size) noexcept nogil
cdef void unfilter_rows(const uint8_t* lines, Rows rows) noexcept nogil
cdef uint32_t crc32(const uint8_t* data, Py_ssize_t size) noexcept nogil
cdef bint is_sealed(const uint8_t* chunk) noexcept nogil


cdef inline uint32_t big_endian(const uint8_t* data) noexcept nogil:
    return <uint32_t>data[0] << 24 | data[1] << 16 | data[2] << 8 | data[3]
