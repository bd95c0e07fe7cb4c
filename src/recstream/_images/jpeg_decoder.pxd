cimport cython
from libc.stdint cimport uint8_t

from recstream._images.jpeg_markers cimport Frame
from recstream._images.planes cimport Planes


@cython.final
cdef class Decoder:
    cdef bytes data
    cdef const uint8_t* start  # a pointer to the bytes of `data`
    cdef Py_ssize_t size
    cdef Frame frame
    cdef Py_ssize_t units_down, units_across
    cdef Planes planes  # the output; empty at first, so that the decoder only checks the file
    cdef int block_sizes[3]  # for each plane, the number of pixels along a block's side

    @staticmethod
    cdef Decoder of(bytes data, Frame frame)

    cdef void keep(self, Planes wanted, bint transposed) noexcept
    cdef bint run(self) noexcept nogil
