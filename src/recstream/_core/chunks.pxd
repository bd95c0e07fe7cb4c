cimport cython
from libc.stdint cimport int64_t

from recstream._core.opened cimport Opened


cdef enum:
    MOST_AXES = 34


# The rows to read: `count` runs of `length` rows each.
ctypedef struct Runs:
    const int64_t* starts
    Py_ssize_t count
    int64_t length


cdef class Rows:
    cdef object dtype
    cdef tuple shape  # the shape of one row
    cdef int64_t count, row_size
    cdef const int64_t[:, ::1] places

    cdef int fill(self, Opened file, Runs runs, char* out) except -1 nogil


@cython.final
cdef class Tiles(Rows):
    cdef object chunks  # undoes the filters and caches the result; None if there are none
    cdef int axes
    cdef bint whole_rows
    cdef int64_t item_size, chunk_items, band_chunks
    # These are indexed by axis and counted in items. Axis 0 runs over the rows.
    cdef int64_t sides[MOST_AXES]
    cdef int64_t chunk_sides[MOST_AXES]
    cdef int64_t steps[MOST_AXES]
    cdef int64_t chunk_steps[MOST_AXES]

    cdef int fill_band(
        self, Opened file, int64_t row, int64_t count, bint in_order, char* out, char* spare
    ) except -1 nogil
    cdef int decode(
        self, Opened file, int64_t number, bint keep, const int64_t* sides, int64_t at, char* out
    ) except -1
    cdef void place(
        self, const char* chunk, bint shuffled, const int64_t* sides, int axis, int64_t at,
        char* out
    ) noexcept nogil
