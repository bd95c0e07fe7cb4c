cimport cython
from libc.stdint cimport uint8_t

from recstream._images.kernels cimport Plane


# An image's size in the pixels of a plane. It can be fractional, because the plane's last row and
# column may be partly outside the image.
cdef struct Extent:
    double height, width


@cython.final
cdef class Planes:
    cdef Plane items[3]
    cdef Extent extents[3]
    cdef int count
    cdef Py_ssize_t starts[3]  # each plane's offset in `memory`
    cdef Py_ssize_t size  # the bytes that `allocate` allocates
    cdef uint8_t* memory
    cdef object array  # the array that owns the pixels, if they are not in `memory`

    @staticmethod
    cdef Planes of_size(Py_ssize_t height, Py_ssize_t width, bint colour, bint subsampled)

    @staticmethod
    cdef Planes around(pixels)

    cdef void add(self, Extent extent, Py_ssize_t rows, Py_ssize_t columns, bint wide) noexcept
    cdef int allocate(self) except -1
    cdef object pixels(self)


cdef object new_pixels(Py_ssize_t height, Py_ssize_t width, Py_ssize_t channels)
