cimport cython


@cython.final
cdef class Header:
    cdef public str format  # None for pixels that were never encoded
    cdef public Py_ssize_t height, width
    cdef public int channels  # as in TensorFlow: a palette is expanded, a colour key is not
    cdef public int depth  # bits per decoded sample: 8 or 16
    cdef public int orientation  # EXIF's number
    cdef public bint keyed  # one colour is transparent, and decoding adds an alpha channel for it
    cdef public tuple losses  # the lossy conversions that decoding itself makes


cdef class Picture:
    cdef public Header header
    cdef bytes storable  # the file's own bytes, if all consumers decode them alike
    cdef bint borrowed  # whether the caller can still change what `decode` returns

    cpdef decode(self, job, int shrink, bint grey)
    cpdef Py_ssize_t decode_cost(self, int shrink) except -1
    cdef int shrink_for(self, Py_ssize_t height, Py_ssize_t width) noexcept
    cpdef verify(self, job)


cpdef void check_size(Py_ssize_t height, Py_ssize_t width) except *


cdef inline bint has_alpha(int channels) noexcept:
    return channels % 2 == 0


cdef inline bint has_colour(int channels) noexcept:
    return channels >= 3
