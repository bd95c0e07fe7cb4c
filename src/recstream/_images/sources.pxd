cimport cython

from recstream._images.job cimport Job
from recstream._images.picture cimport Picture


cdef class ImageInput:
    cdef readonly object name  # its file, as the caller spelled it

    cpdef Picture open(self, Job job)
    cdef Py_ssize_t weigh(self) except -1
    cdef ImageInput keep(self)


@cython.final
cdef class ArrayPicture(Picture):
    cdef object array, dtype  # the latter as it is decoded
    cdef Py_ssize_t size  # likewise
    cdef bint is_plain  # whether it is so already

    cdef copy(self)


@cython.final
cdef class PixelInput(ImageInput):
    cdef ArrayPicture picture


cpdef ImageInput input_of(value)
cpdef name_of(value)
