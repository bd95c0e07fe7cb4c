cimport cython
from libc.stdint cimport uint8_t


cpdef enum:
    GREY = 0
    RGB = 2
    PALETTE = 3
    GREY_ALPHA = 4
    RGBA = 6

cdef enum:
    AFTER_IHDR = 33


@cython.final
cdef class PngInfo:
    cdef Py_ssize_t width, height
    cdef int bits, colour
    cdef int samples  # samples per pixel
    cdef bint interlaced, animated
    cdef bytes palette, transparency
    cdef int orientation
    cdef Py_ssize_t idat_start, idat_size
    cdef str fault  # describes damage in or after the pixel data, which a header check ignores


cdef PngInfo read_png_info(bytes data)
cdef bint join_idat(const uint8_t* chunk, Py_ssize_t size, uint8_t* out) noexcept nogil
