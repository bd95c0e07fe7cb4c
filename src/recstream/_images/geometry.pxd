cimport cython

from recstream._images.picture cimport Header


cdef struct Sides:
    Py_ssize_t height, width


@cython.final
cdef class Geometry:
    cdef readonly int orientation  # the EXIF orientation to undo; 1 leaves the pixels as stored
    cdef Sides before  # after rotating, before resizing
    cdef Sides after
    cdef readonly bint resized

    @staticmethod
    cdef Geometry of(Header header, bint turn, Sides size, Py_ssize_t max_side)

    cdef Sides before_turning(self) noexcept


cpdef Py_ssize_t shrunk(Py_ssize_t side, int shrink) noexcept
