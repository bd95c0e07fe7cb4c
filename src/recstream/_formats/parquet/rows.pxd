from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy


cdef enum:
    COUNT = 4  # bytes in a count, and in one of Arrow's offsets
    NARROWEST = 4  # Parquet widens a smaller number to this


cdef struct Form:
    bint optional, sequence, ragged, shaped, blob, truth
    bint listed  # whether `ENDS` has the end of each step
    Py_ssize_t itemsize
    Py_ssize_t values  # the number of values in a step that is not ragged
    Py_ssize_t growth  # bytes that Parquet adds to each number
    int64_t limit  # the maximum magnitude of a number; 0 for no limit


cdef Form* forms_of(columns) except NULL


cdef inline uint8_t* copy(uint8_t* out, const void* data, Py_ssize_t size) noexcept nogil:
    if size == 8:  # a constant size needs no call
        memcpy(out, data, 8)
    elif size == 4:
        memcpy(out, data, 4)
    elif size:
        memcpy(out, data, size)
    return out + size
