"""An image whose header has been read and whose pixels can be decoded."""

cimport cython

import numpy as np

from recstream._failures import BadValue
from recstream._message import Advice
from recstream._problem import Unsupported

# An array of shape (height, width, channels), of native uint8 or uint16, with any strides. One to
# four channels mean grey, grey and alpha, RGB, and RGB and alpha.
Pixels = np.ndarray

OR_AN_ARRAY = Advice(", or store them in an rs.Array", for_converter="")
cdef Py_ssize_t MOST_PIXELS = 1 << 28
MAX_PIXELS = MOST_PIXELS


@cython.final
cdef class Header:
    """What is known of an image before it is decoded."""

    def __cinit__(self, format, height, width, channels, depth=8, orientation=1):
        self.format, self.height, self.width, self.channels = format, height, width, channels
        self.depth, self.orientation, self.losses = depth, orientation, ()


cdef class Picture:
    """An opened image, for use by one thread."""

    cpdef decode(self, job, int shrink, bint grey):
        """Returns the pixels as the file stores them, not rotated upright. Raises `BadValue`.

        `shrink` comes from `shrink_for`, and divides both sides, rounding up. With `grey`, a
        decoder may omit the colour if that saves work. Any memory beyond `decode_cost` that turns
        out to be needed is charged to `job`.
        """
        raise NotImplementedError

    cpdef Py_ssize_t decode_cost(self, int shrink) except -1:
        """Returns the bytes that `decode` needs, including its result."""
        raise NotImplementedError

    cdef int shrink_for(self, Py_ssize_t height, Py_ssize_t width) noexcept:
        """Returns the factor by which `decode` can shrink for that size without visible loss."""
        return 1

    cpdef verify(self, job):
        """Checks that `storable` decodes, more cheaply than `decode`. Raises `BadValue`."""
        raise NotImplementedError


cpdef void check_size(Py_ssize_t height, Py_ssize_t width) except *:
    """Raises `BadValue` if an image of this size is empty, or too large to decode."""
    if height < 1 or width < 1:
        raise BadValue(f"the image is {height}x{width}; it needs at least one pixel")
    if height > MOST_PIXELS // width:
        what = f"the image is {height}x{width}, over the limit of {MAX_PIXELS:,} pixels"
        raise BadValue(Unsupported(what) + "; cut it into tiles")


def damaged(format, fault):
    """Returns the `BadValue` for a damaged image file."""
    return BadValue(f"the {format} is damaged ({fault}); replace it or leave it out")
