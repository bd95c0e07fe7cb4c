"""Encodes PNG with the Paeth filter and ISA-L's deflate."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_READ
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from recstream._core.buffers cimport LARGE_IN_THE_POOL, copy_bytes
from recstream._images.png_bytes cimport CHUNK_FRAME, Rows, crc32, filter_rows
from recstream._images.png_chunks cimport AFTER_IHDR, GREY, GREY_ALPHA, RGB, RGBA

from recstream._images.png_chunks import SIGNATURE

cnp.import_array()

cdef enum:
    BAND_SIZE = 1 << 20
    DEFLATER_COST = 512 << 10
    # ISA-L uses every match that it finds. In a filtered photograph, distant matches are accidental
    # and cost more bits than the bytes they replace. The smallest window therefore produces the
    # smallest files.
    WINDOW_BITS = 9

cdef uint8_t[5] COLOUR_BY_CHANNELS = [0, GREY, GREY_ALPHA, RGB, RGBA]
cdef bytes BEFORE_SIZE = SIGNATURE + b"\0\0\0\x0dIHDR"
cdef bytes IEND = b"\0\0\0\0IEND\xae\x42\x60\x82"
cdef object isal_zlib = None  # imported when the first image is encoded


cpdef bytes encode(cnp.ndarray pixels):
    """Encodes C-contiguous pixels as a PNG of the same depth."""
    if not (
        cnp.PyArray_ISCARRAY_RO(pixels)
        and cnp.PyArray_TYPE(pixels) in (cnp.NPY_UINT8, cnp.NPY_UINT16)
        and pixels.ndim == 3
        and cnp.PyArray_SIZE(pixels)
        and pixels.shape[2] <= 4
    ):
        raise ValueError("pixels must be C-contiguous uint8 or uint16, with three axes")
    cdef Py_ssize_t height = pixels.shape[0], itemsize = cnp.PyArray_ITEMSIZE(pixels)
    cdef Py_ssize_t step = pixels.shape[2] * itemsize, size = pixels.shape[1] * step
    cdef Py_ssize_t top = 0, count = min(height, max(1, BAND_SIZE // size))
    # The buffer holds a band of lines, followed by a row of zeros to go above the first row.
    cdef bytes band = PyBytes_FromStringAndSize(NULL, count * (size + 1) + size)
    cdef uint8_t* lines = <uint8_t*>PyBytes_AS_STRING(band)
    cdef Rows rows = Rows(<uint8_t*>pixels.data, lines + count * (size + 1), count, size, step)
    cdef Deflater deflater = Deflater()
    memset(<void*>rows.above, 0, size)
    while top < height:
        rows.count = min(count, height - top)
        with nogil:
            filter_rows(rows, itemsize == 2, lines)
        deflater.add(band, rows.count * (size + 1))
        top += rows.count
        rows.first += rows.count * size
        rows.above = rows.first - size
    return file_of(pixels, deflater.finish())


cpdef Py_ssize_t encode_cost(Py_ssize_t height, Py_ssize_t row_size) noexcept:
    """Returns the bytes needed for incompressible pieces, the joined file, and a band's buffers."""
    cdef Py_ssize_t size = height * (row_size + 1)
    cdef Py_ssize_t band = min(size, max(<Py_ssize_t>BAND_SIZE, row_size))
    return 2 * (size + size // 64) + 4 * band + DEFLATER_COST


@cython.final
cdef class Deflater:
    """Produces the pieces of one zlib stream.

    When ISA-L starts a stream without history on x86, it hashes the address of its own state, which
    occasionally changes its output. To keep the output repeatable, the first byte is stored
    uncompressed and given to ISA-L as its history.
    """

    cdef object isal, checksum
    cdef list pieces

    def __cinit__(self):
        global isal_zlib
        if isal_zlib is None:
            from isal import isal_zlib
        self.checksum = 1

    cpdef add(self, bytes band, Py_ssize_t size):
        """Compresses the first `size` bytes of `band`."""
        if not 0 < size <= len(band):
            raise ValueError("the band has no such size")
        cdef char* start = PyBytes_AS_STRING(band)
        self.checksum = isal_zlib.adler32(view_of(start, size), self.checksum)
        if self.isal is None:
            first = start[:1]
            self.isal = isal_zlib.compressobj(1, wbits=-WINDOW_BITS, zdict=first)
            # zlib's header, followed by the header of a one-byte uncompressed block.
            self.pieces = [b"\x78\x01\x00\x01\x00\xfe\xff", first]
            start, size = start + 1, size - 1
        self.pieces.append(self.isal.compress(view_of(start, size)))

    cpdef list finish(self):
        cdef uint8_t[4] checksum
        put_big_endian(checksum, self.checksum)
        self.pieces.append(self.isal.flush())
        self.pieces.append((<char*>checksum)[:4])
        return self.pieces


cdef bytes file_of(cnp.ndarray pixels, list stream):
    cdef Py_ssize_t size = 0
    cdef bytes piece
    for piece in stream:
        size += len(piece)
    cdef bytes file = PyBytes_FromStringAndSize(NULL, AFTER_IHDR + size + 2 * CHUNK_FRAME)
    cdef uint8_t* start = <uint8_t*>PyBytes_AS_STRING(file)
    cdef uint8_t* out = put_big_endian(put(start, BEFORE_SIZE), <uint32_t>pixels.shape[1])
    out = put_big_endian(out, <uint32_t>pixels.shape[0])
    out[0], out[1] = 8 * cnp.PyArray_ITEMSIZE(pixels), COLOUR_BY_CHANNELS[pixels.shape[2]]
    out = put(out + 2, b"\0\0\0")
    out = put_big_endian(out, crc32(out - 17, 17))
    out = put(put_big_endian(out, <uint32_t>size), b"IDAT")
    for piece in stream:
        out = put(out, piece)
    put(put_big_endian(out, isal_zlib.crc32(view_of(out - size - 4, size + 4))), IEND)
    return file


cdef inline uint8_t* put(uint8_t* out, bytes piece) noexcept:
    copy_bytes(out, PyBytes_AS_STRING(piece), len(piece), LARGE_IN_THE_POOL)
    return out + len(piece)


cdef inline uint8_t* put_big_endian(uint8_t* out, uint32_t number) noexcept:
    cdef int i
    for i in range(4):
        out[i] = <uint8_t>(number >> 8 * (3 - i))
    return out + 4


cdef inline view_of(const void* data, Py_ssize_t size):
    """Wraps memory that it does not own. Pass the view only to a call that keeps no reference."""
    return PyMemoryView_FromMemory(<char*>data, size, PyBUF_READ)
