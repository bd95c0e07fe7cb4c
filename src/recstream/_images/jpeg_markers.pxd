cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcmp


cdef enum:
    BASELINE = 0xC0
    EXTENDED = 0xC1
    DHT = 0xC4
    RST0 = 0xD0
    SOI = 0xD8
    EOI = 0xD9
    SOS = 0xDA
    DQT = 0xDB
    DRI = 0xDD
    APP0 = 0xE0
    APP1 = 0xE1
    APP14 = 0xEE
    APP15 = 0xEF
    COM = 0xFE


# A marker, and the bounds of its payload, which starts four bytes after it.
cdef struct Segment:
    int marker
    Py_ssize_t start, end


@cython.final
cdef class Frame:
    cdef readonly int height, width, components
    cdef readonly bint lossless
    cdef readonly bint multiscan  # if so, a decoder holds every coefficient of the image at once
    cdef readonly bint adobe  # if so, CMYK is stored inverted
    cdef readonly int orientation
    cdef readonly Py_ssize_t samples  # the number of samples in all components, without padding
    cdef int kind  # the frame header's marker
    cdef int down[4]  # for each component, the blocks that a coded unit has in each direction
    cdef int across[4]
    cdef int most_down, most_across


cpdef Frame read_frame(bytes data)
cdef bint next_segment(const uint8_t* data, Py_ssize_t size, Segment* segment) noexcept nogil


cdef inline Py_ssize_t size_of(Segment segment) noexcept nogil:
    return segment.end - segment.start


cdef inline bint starts_with(
    const uint8_t* data, Segment segment, const char* text, int size
) noexcept nogil:
    return size_of(segment) >= size and memcmp(data + segment.start, text, size) == 0
