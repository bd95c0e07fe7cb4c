cimport cython

from recstream._images.geometry cimport Geometry, Sides
from recstream._images.picture cimport Header


@cython.final
cdef class Rules:
    cdef object options
    cdef str format  # None for "auto"
    cdef int channels  # 0 keeps each image's own number of channels
    cdef Sides size
    cdef Py_ssize_t max_side
    cdef int quality
    cdef bint turns
    cdef bint verifies  # whether bytes that are stored unchanged are checked by decoding

    cpdef Target target_for(self, Header header)


@cython.final
cdef class Target:
    cdef readonly str format  # "JPEG", "PNG" or "RAW"
    cdef readonly Geometry geometry
    cdef readonly int channels
    cdef int depth
    cdef Rules rules
