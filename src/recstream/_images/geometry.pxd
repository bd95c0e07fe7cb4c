cimport cython

from recstream._images.picture cimport Header


@cython.final
cdef class Geometry:
    cdef readonly int orientation  # the EXIF orientation to undo; 1 leaves the pixels as they lie
    # Each size is a height and a width.
    cdef readonly tuple upright  # after turning, before resizing: the frame of annotations
    cdef readonly tuple stored
    cdef readonly bint resized

    @staticmethod
    cdef Geometry of(Header header, bint turn, tuple size, max_side)

    cdef tuple before_turning(self)
