"""Determines the form in which an image is stored, from its header and the options."""

cimport cython

from recstream._images.picture cimport has_alpha

from recstream._failures import BadValue
from recstream._images import jpeg_markers, png_chunks
from recstream._images.options import CHANNELS
from recstream._message import Advice, spelled

cdef object SHRINK_IT = Advice(spelled("shrink it with {max_side}"))
cdef Py_ssize_t MAX_JPEG_SIDE = jpeg_markers.MAX_SIDE, MAX_PNG_SIDE = png_chunks.MAX_SIDE
cdef Py_ssize_t MAX_SAMPLES = (1 << 29) - 1  # TensorFlow's decoders reject more


@cython.final
cdef class Rules:
    """The compiled form of `Options`."""

    def __cinit__(self, options):
        self.options = options
        self.format = {"jpeg": "JPEG", "png": "PNG", "raw": "RAW"}.get(options.format)
        self.channels = CHANNELS.get(options.mode, 0)
        self.size.height, self.size.width = options.size or (0, 0)
        self.max_side, self.quality = options.max_side or 0, options.quality
        self.turns, self.verifies = options.exif == "apply", options.check == "decode"

    def __reduce__(self):
        return Rules, (self.options,)

    cpdef Target target_for(self, Header header):
        """Returns the target for an image. Raises `BadValue` if the result would be too large."""
        cdef Target target = Target.__new__(Target)
        cdef bint stays_jpeg = header.format == "JPEG" and self.channels != 4
        target.format = self.format or ("JPEG" if stays_jpeg else "PNG")
        target.channels = self.channels or header.channels
        if target.format == "JPEG" and has_alpha(target.channels):
            target.channels -= 1
        target.depth = header.depth if target.format == "PNG" else 8
        target.geometry = Geometry.of(header, self.turns, self.size, self.max_side)
        target.rules = self
        cdef Sides size = target.geometry.after
        if excess := too_large(target.format, size.height, size.width, target.channels):
            raise BadValue(f"{excess}; " + SHRINK_IT)
        return target


@cython.final
cdef class Target:
    """The format, size, channels and depth in which one image is stored."""


cpdef str too_large(str format, Py_ssize_t height, Py_ssize_t width, int channels):
    """Returns the reason why consumers could not decode an image of that size, or None."""
    if format == "RAW":
        return None
    cdef Py_ssize_t most = MAX_JPEG_SIDE if format == "JPEG" else MAX_PNG_SIDE
    if max(height, width) > most:
        return f"{height}x{width} is over {format}'s limit of {most:,} pixels a side"
    if height * width * channels > MAX_SAMPLES:
        return f"{height}x{width}x{channels} is over TensorFlow's limit of {MAX_SAMPLES:,} samples"
    return None
