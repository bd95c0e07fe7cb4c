cimport cython

from recstream._images.jpeg_decoder cimport Decoder
from recstream._images.jpeg_markers cimport Frame
from recstream._images.picture cimport Picture


@cython.final
cdef class Jpeg(Picture):
    cdef bytes data
    cdef Frame frame
    cdef Decoder decoder  # None if the header shows that the file is not plain


cdef Picture open_jpeg(bytes data)
