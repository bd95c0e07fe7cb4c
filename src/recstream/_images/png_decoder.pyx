"""Checks and decodes PNG.

Pillow is unsuitable: it skips the checksums of the pixel data, accepts files that libpng rejects,
and drops half of each 16-bit colour sample.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t

from recstream._images.job cimport Job
from recstream._images.picture cimport Header, Picture
from recstream._images.planes cimport new_pixels
from recstream._images.png_bytes cimport Rows, has_known_filters, unfilter_rows
from recstream._images.png_chunks cimport PALETTE, PngInfo, join_idat, read_png_info

import zlib

import numpy as np

from recstream._failures import BadValue
from recstream._images.picture import damaged

cnp.import_array()

cdef enum:
    BAND_SIZE = 1 << 20
    INFLATER_COST = 128 << 10
    FULL_WINDOW = 32 << 10
    LIBPNG_READ_SIZE = 8 << 10

cdef object igzip_lib = None  # imported when the first image is decoded
# Each pass's first row and column, and its steps between rows and between columns.
cdef tuple ADAM7 = (
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
)


@cython.final
cdef class Png(Picture):
    """A PNG of any depth, colour type and interlacing."""

    cdef PngInfo info

    def __cinit__(self, bytes data not None):
        cdef PngInfo info = read_png_info(data)
        self.storable, self.info = data, info
        indexed, transparent = info.colour == PALETTE, bool(info.transparency)
        channels = 3 + transparent if indexed else info.samples
        self.header = Header(
            "PNG", info.height, info.width, channels, max(info.bits, 8), info.orientation
        )
        self.header.keyed = transparent and not indexed
        self.header.losses = ("first frame kept",) if info.animated else ()

    cpdef verify(self, job):
        (<Job?>job).hold(self.inflating_cost())
        self.inflate(None)
        (<Job>job).release(self.inflating_cost())

    cpdef decode(self, job, int shrink, bint grey):
        cdef PngInfo info = self.info
        samples = self.read_samples()
        if info.colour == PALETTE:
            return self.look_up(samples[..., 0])
        largest = (1 << info.bits) - 1
        if self.header.keyed:
            key = np.frombuffer(info.transparency, ">u2") & largest
            alpha = (samples != key).any(axis=2, keepdims=True).astype(samples.dtype)
            alpha *= largest
            samples = np.concatenate([samples, alpha], axis=2)
        if info.bits < 8:
            samples *= 255 // largest
        return samples

    def indexes(self):
        """Returns the stored numbers of a grey or palette PNG, without scaling or palette lookup.
        """
        if self.info.samples > 1:
            raise BadValue(
                "the PNG has colours or alpha, not class indexes; save it as grey or with a palette"
            )
        return self.read_samples()

    cpdef Py_ssize_t decode_cost(self, int shrink) except -1:
        cdef Header header = self.header
        cdef Py_ssize_t per_pixel = self.info.samples * header.depth // 8
        if self.info.colour == PALETTE:
            per_pixel += 8 + header.channels  # NumPy widens the indexes
        elif header.keyed:
            per_pixel += per_pixel + 8
        unpacking = 0 if self.is_plain() else self.band_cost() * (2 + 16 // self.info.bits)
        return self.inflating_cost() + unpacking + header.height * header.width * per_pixel

    cdef bint is_plain(self) noexcept:
        """Whether its unfiltered rows are the rows of an array."""
        return self.info.bits == 8 and not self.info.interlaced

    cdef Py_ssize_t inflating_cost(self) noexcept:
        # The joined data and the inflater's copy of it, plus the current band and the next.
        return 2 * self.info.idat_size + 3 * self.band_cost() + INFLATER_COST

    cdef read_samples(self):
        """Returns the file's stored numbers, such as palette indexes, one per array element."""
        cdef PngInfo info = self.info
        if info.bits == 16:
            out = np.empty((info.height, info.width, info.samples), np.uint16)
        else:
            out = new_pixels(info.height, info.width, info.samples)
        self.inflate(out)
        return out

    cdef look_up(self, indexes):
        palette, alpha = self.info.palette, self.info.transparency
        table = np.empty((256, self.header.channels), np.uint8)
        # As in libpng, an index past the palette's end is opaque black.
        table[:, :3] = np.frombuffer(palette.ljust(768, b"\0"), np.uint8).reshape(256, 3)
        if alpha:
            table[:, 3] = np.frombuffer(alpha.ljust(256, b"\xff"), np.uint8)
        return table.take(indexes, axis=0)

    cdef inflate(self, out):
        """Runs every check on the pixel data, and fills `out` unless it is None."""
        cdef PngInfo info = self.info
        if info.fault:
            raise damaged("PNG", info.fault)
        cdef bytes stream = PyBytes_FromStringAndSize(NULL, info.idat_size)
        cdef const uint8_t* file = self.storable
        cdef uint8_t* joined = <uint8_t*>PyBytes_AS_STRING(stream)
        cdef bint is_sound
        with nogil:
            is_sound = join_idat(file + info.idat_start, info.idat_size, joined)
        if not is_sound:
            raise damaged("PNG", "its pixel data fails its checksum")
        self.check_window(stream)
        cdef Inflater inflater = Inflater(stream)
        if not info.interlaced:
            self.read_pass(inflater, info.height, info.width, out)
        for top, left, down, across in ADAM7 if info.interlaced else ():
            height, width = len(range(top, info.height, down)), len(range(left, info.width, across))
            if height and width:
                place = None if out is None else out[top::down, left::across]
                self.read_pass(inflater, height, width, place)
        # Surplus data is harmless, but the stream's own checksum comes after it.
        while inflater.read(self.band_cost()):
            pass
        if not inflater.ended:
            raise damaged("PNG", "its pixel data ends early")

    cdef read_pass(self, Inflater inflater, Py_ssize_t height, Py_ssize_t width, cnp.ndarray out):
        """Inflates and unfilters one pass, a band of lines at a time."""
        cdef Py_ssize_t top = 0, size = self.line_size(width) - 1
        cdef Py_ssize_t most = max(1, BAND_SIZE // (size + 1))
        cdef Rows rows = Rows(NULL, NULL, 0, size, max(1, self.info.samples * self.info.bits // 8))
        cdef const uint8_t* lines
        cdef bytes band
        cdef cnp.ndarray unfiltered, earlier  # `earlier` keeps `rows.above` alive
        if out is not None:
            earlier = cnp.PyArray_ZEROS(1, <cnp.npy_intp*>&size, cnp.NPY_UINT8, False)
            rows.above = <uint8_t*>earlier.data
        while top < height:
            rows.count = min(most, height - top)
            lines = band = inflater.read(rows.count * (size + 1))
            if len(band) < rows.count * (size + 1):
                raise damaged("PNG", "its pixel data ends early")
            if not has_known_filters(lines, rows.count, size):
                raise damaged("PNG", "a row has an unknown filter")
            if out is not None:
                unfiltered = out if self.is_plain() else np.empty((rows.count, size), np.uint8)
                rows.first = <uint8_t*>unfiltered.data + (top * size if unfiltered is out else 0)
                with nogil:
                    unfilter_rows(lines, rows)
                rows.above, earlier = rows.first + (rows.count - 1) * size, unfiltered
                if unfiltered is not out:
                    place = out[top:top + rows.count]
                    place[...] = unpack(unfiltered, self.info.bits, width).reshape(place.shape)
            top += rows.count

    cdef check_window(self, bytes stream):
        """Checks that the stream stays within its declared window. libpng does; ISA-L does not."""
        cdef Py_ssize_t window = 256 << (<int>stream[0] >> 4) if stream else FULL_WINDOW
        line_size = self.line_size(self.info.width)
        if window == FULL_WINDOW or line_size * self.info.height <= window < FULL_WINDOW:
            return
        inflater = zlib.decompressobj(0)
        try:
            for start in range(0, len(stream), LIBPNG_READ_SIZE):
                unread = stream[start:start + LIBPNG_READ_SIZE]
                while unread and not inflater.eof:
                    # One line per call, since zlib lets a match reach all of that call's output.
                    inflater.decompress(unread, line_size)
                    unread = inflater.unconsumed_tail
        except zlib.error as error:
            raise damaged("PNG", "its pixel data does not inflate") from error

    cdef Py_ssize_t line_size(self, Py_ssize_t width) noexcept:
        return 1 + (width * self.info.samples * self.info.bits + 7) // 8

    cdef Py_ssize_t band_cost(self) noexcept:
        cdef Py_ssize_t line_size = self.line_size(self.info.width)
        return min(max(<Py_ssize_t>BAND_SIZE, line_size), line_size * self.info.height)


@cython.final
cdef class Inflater:
    cdef object isal, unread
    cdef bint ended

    def __cinit__(self, stream):
        global igzip_lib
        if igzip_lib is None:
            from isal import igzip_lib
        self.isal, self.unread = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB), stream

    cdef bytes read(self, Py_ssize_t most):
        if self.ended:
            return b""
        given, self.unread = self.unread, b""
        try:
            data = self.isal.decompress(given, most)
        except igzip_lib.IsalError as error:
            raise damaged("PNG", "its pixel data does not inflate") from error
        self.ended = self.isal.eof
        return data


cdef unpack(rows, bits, width):
    if bits >= 8:
        return rows.view(">u2") if bits == 16 else rows
    per_byte = 8 // bits
    samples = np.empty((len(rows), rows.shape[1] * per_byte), np.uint8)
    for place in range(per_byte):
        np.right_shift(rows, 8 - bits * (place + 1), out=samples[:, place::per_byte])
    samples &= (1 << bits) - 1
    return samples[:, :width]
