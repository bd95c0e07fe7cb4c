cimport cython
from libc.stdint cimport int64_t

from recstream._core.opened cimport Opened


@cython.final
cdef class Items:
    cdef object dtype  # the dtype of an item's elements, or None to return bytes
    cdef int64_t base, unit
    cdef bint ends_at_nul, decodes

    cdef list read(
        self, Opened file, const char* references, Py_ssize_t count, Py_ssize_t in_row, int64_t most
    )
    cdef object text(self, bytes item)
