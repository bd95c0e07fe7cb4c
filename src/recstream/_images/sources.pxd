cimport cython

from recstream._images.job cimport Job
from recstream._images.picture cimport Picture


cdef class ImageInput:
    cdef readonly object name  # its file's path, as the caller spelled it

    cpdef Picture open(self, Job job)
    cdef Py_ssize_t weigh(self) except -1
    cdef ImageInput keep(self)


@cython.final
cdef class ArrayPicture(Picture):
    cdef object array, dtype  # `dtype` is the dtype after decoding
    cdef Py_ssize_t size  # the number of bytes after decoding
    cdef bint is_plain  # whether `array` is already in the decoded form

    cdef copy(self)


@cython.final
cdef class PixelInput(ImageInput):
    cdef ArrayPicture picture


cpdef ImageInput input_of(value)
cpdef name_of(value)
