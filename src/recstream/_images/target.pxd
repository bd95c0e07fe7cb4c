cimport cython

from recstream._images.geometry cimport Geometry, Sides
from recstream._images.picture cimport Header


@cython.final
cdef class Rules:
    cdef object options
    cdef str format  # None for "auto"
    cdef int channels  # 0 for each image's own
    cdef Sides size
    cdef Py_ssize_t max_side
    cdef int quality
    cdef bint turns
    cdef bint verifies  # that bytes decode, if they are stored as they are

    cpdef Target target_for(self, Header header)


@cython.final
cdef class Target:
    cdef readonly str format  # "JPEG", "PNG" or "RAW"
    cdef readonly Geometry geometry
    cdef readonly int channels
    cdef int depth
    cdef Rules rules
