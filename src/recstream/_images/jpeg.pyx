"""A JPEG file. recstream's decoder checks or shrinks a plain one, and libjpeg does the rest."""

cimport cython

from recstream._images.jpeg_markers cimport read_frame
from recstream._images.picture cimport Header

from recstream._images import libjpeg, pillow
from recstream._images.jpeg_markers import tidy

# libjpeg shrinks an image to no less than this multiple of the final size, because it only averages
# pixels.
cdef double SPARE = 1.75


cdef Picture open_jpeg(bytes data):
    """Reads the header. Raises `BadValue`."""
    cdef Frame frame = read_frame(data)
    if frame.lossless:
        # TensorFlow cannot decode a lossless JPEG, so it counts as another format. It must never
        # reach simplejpeg, which overruns its buffer when asked to scale one.
        return pillow.Foreign(tidy(data), "lossless JPEG", frame.orientation)
    return Jpeg(data, frame)


@cython.final
cdef class Jpeg(Picture):
    """An 8-bit lossy JPEG."""

    def __cinit__(self, bytes data not None, Frame frame not None):
        self.data, self.frame, self.decoder = data, frame, Decoder.of(data, frame)
        self.header = Header(
            "JPEG", frame.height, frame.width, min(frame.components, 3), 8, frame.orientation
        )
        if frame.components == 4:
            self.header.losses = ("CMYK to RGB",)
        else:
            self.storable = data

    cpdef verify(self, job):
        cdef bint is_plain = False
        if self.decoder is not None:
            with nogil:
                is_plain = self.decoder.run()
        if not is_plain:
            # At 1/8 scale, libjpeg still reads every coefficient but computes little from them.
            job.hold(cost := self.decode_cost(8))
            self.decode(job, 8, True)
            job.release(cost)

    cdef int shrink_for(self, Py_ssize_t height, Py_ssize_t width) noexcept:
        cdef double most = min(self.frame.height / <double>height, self.frame.width / <double>width)
        cdef int shrink = 8
        while shrink > 1 and shrink * SPARE > most:
            shrink //= 2
        return shrink

    cpdef decode(self, job, int shrink, bint grey):
        return libjpeg.decode(self.data, self.frame, shrink, grey, job)

    cpdef Py_ssize_t decode_cost(self, int shrink) except -1:
        return libjpeg.decode_cost(self.frame, shrink)
