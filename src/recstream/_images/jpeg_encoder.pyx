"""Encodes baseline JPEG: grey, or YCbCr with 4:2:0 chroma.

It uses the standard's tables, scaled by the quality as libjpeg scales them. The DCT is exact to
float precision at every quality.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, _PyBytes_Resize
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.math cimport M_PI, cos, sqrt
from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

from recstream._images.jpeg_markers cimport APP0, BASELINE, DHT, DQT, SOS
from recstream._images.kernels cimport ZIGZAG, Kernels, Plane, kernels, lowest_bit, store_big_endian

from recstream._images.jpeg_standard import AC_CODES, DC_CODES, QUANTISERS

cdef enum:
    WINDOW = 8192
    LARGEST_UNIT = 1536  # bytes: six blocks of 64 codes of 27 bits, plus the write-ahead
    LEAST_ROOM = 2 * (WINDOW + LARGEST_UNIT) + 2  # for a window of 0xFF, and the end marker
    LARGEST_NUMBER = 2047
    END_OF_BLOCK = 0x00
    SIXTEEN_ZEROS = 0xF0


# A Huffman code, shifted left to leave room for the number that follows it.
cdef struct Word:
    uint32_t bits
    uint32_t length


cdef struct Codes:  # by symbol
    Word dc[12]
    Word ac[256]


cdef struct Number:
    uint16_t bits
    uint16_t length


cdef Codes CODES[2]  # for luma and for chroma
cdef Number NUMBERS[2 * LARGEST_NUMBER + 1]
# Maps a coefficient's position in the file to its position in the DCT's output.
cdef uint8_t PLACES[64]
# Reorders a bit mask of non-zero coefficients from the DCT's order to the file's order, eight bits
# at a time.
cdef uint64_t REORDERED[8][256]


cdef int fill_codes(Word* words, const uint8_t* table) except -1:
    cdef const uint8_t* symbol = table + 16
    cdef int length, bits = 0, _
    for length in range(1, 17):
        for _ in range(table[length - 1]):
            words[symbol[0]] = Word(bits << (symbol[0] & 15), length + (symbol[0] & 15))
            bits, symbol = bits + 1, symbol + 1
        bits *= 2
    return 0


cdef int fill_tables() except -1:
    cdef int kind, length, number, u, v, bits
    for kind in range(2):
        fill_codes(CODES[kind].dc, DC_CODES[kind])
        fill_codes(CODES[kind].ac, AC_CODES[kind])
    for length in range(1, 12):
        for number in range(1 << (length - 1), 1 << length):
            NUMBERS[LARGEST_NUMBER + number] = Number(number, length)
            NUMBERS[LARGEST_NUMBER - number] = Number((1 << length) - 1 - number, length)
    for v in range(8):
        for u in range(8):
            PLACES[ZIGZAG[u][v]] = 8 * v + u
            for bits in range(256):
                REORDERED[v][bits] |= <uint64_t>(bits >> u & 1) << ZIGZAG[u][v]
    return 0


fill_tables()


@cython.final
cdef class Quality:
    """The tables and header shared by all images of one quality and number of components."""

    cdef float scales[2][64]
    cdef bytes header
    cdef Py_ssize_t size_place  # the offset in `header` of the height and the width

    def __init__(self, int quality, int count):
        cdef int kind, k, percent = 5000 // quality if quality < 50 else 200 - 2 * quality
        tables = []
        for kind in range(min(count, 2)):
            scaled = [(step * percent + 50) // 100 for step in QUANTISERS[kind]]
            steps = bytes([min(max(step, 1), 255) for step in scaled])
            for k in range(64):
                self.scales[kind][PLACES[k]] = <float>(
                    1 / (8 * gain(PLACES[k] // 8) * gain(PLACES[k] % 8) * <int>steps[k])
                )
            tables.append(segment(DQT, bytes([kind]) + steps))
        codes = [
            segment(DHT, bytes([is_ac << 4 | kind]) + (AC_CODES if is_ac else DC_CODES)[kind])
            for kind in range(min(count, 2))
            for is_ac in range(2)
        ]
        components = b"\1\x11\0" if count == 1 else b"\1\x22\0\2\x11\1\3\x11\1"
        frame = segment(BASELINE, b"\x08SIZE" + bytes([count]) + components)
        scan = segment(SOS, bytes([count]) + b"\1\0\2\x11\3\x11"[:2 * count] + b"\0\x3f\0")
        jfif = segment(APP0, b"JFIF\0\1\1\0\0\1\0\1\0\0")
        before_frame = b"".join([b"\xff\xd8", jfif, *tables])
        self.header = b"".join([before_frame, frame, *codes, scan])
        self.size_place = len(before_frame) + frame.index(b"SIZE")


cdef list QUALITIES = [None] * 200


cdef Quality quality_of(int quality, int count):
    if not 1 <= quality <= 100:
        raise ValueError("a quality is from 1 to 100")
    cdef int place = quality - 1 + 100 * (count > 1)
    if QUALITIES[place] is None:
        QUALITIES[place] = Quality(quality, count)
    return <Quality>QUALITIES[place]


cdef double gain(int frequency) noexcept:
    """Returns the factor by which the kernels' DCT scales a frequency along one axis."""
    return sqrt(2) * cos(frequency * M_PI / 16) if frequency else 1


cdef bytes segment(int marker, bytes payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2, "big") + payload


cdef struct Bits:
    uint8_t* next  # the byte in the window that holds the latest `count` bits
    uint64_t word  # its lowest `count` bits are those latest bits
    unsigned int count


@cython.final
cdef class Output:
    """The file so far. No other code has seen its `bytes` object, which can therefore be resized.
    """

    cdef PyObject* data
    cdef uint8_t* start
    cdef Py_ssize_t size, capacity
    cdef Job job

    @staticmethod
    cdef Output after(bytes header, Py_ssize_t room, Job job):
        cdef Output out = Output.__new__(Output)
        out.size, out.capacity, out.job = len(header), len(header) + room, job
        data = PyBytes_FromStringAndSize(NULL, out.capacity)
        Py_INCREF(data)
        out.data, out.start = <PyObject*>data, <uint8_t*>PyBytes_AS_STRING(data)
        memcpy(out.start, PyBytes_AS_STRING(header), out.size)
        return out

    def __dealloc__(self):
        Py_XDECREF(self.data)

    cdef int resize(self, Py_ssize_t capacity) except -1:
        _PyBytes_Resize(&self.data, capacity)
        self.start, self.capacity = <uint8_t*>PyBytes_AS_STRING(<object>self.data), capacity
        return 0

    cdef int take(self, const uint8_t* coded, const uint8_t* end) except -1 nogil:
        """Appends coded data, with a zero after each 0xFF."""
        cdef const uint8_t* found
        cdef Py_ssize_t size
        if self.capacity - self.size < 2 * (end - coded) + 2:
            with gil:
                self.job.hold(2 * self.capacity)
                self.resize(2 * self.capacity)
        while coded < end:
            found = <const uint8_t*>memchr(coded, 0xFF, end - coded)
            size = (end if found == NULL else found + 1) - coded
            memcpy(self.start + self.size, coded, size)
            self.start[self.size + size] = 0
            self.size += size + (found != NULL)
            coded += size
        return 0

    cdef bytes finish(self):
        memcpy(self.start + self.size, b"\xff\xd9", 2)
        self.resize(self.size + 2)
        return <bytes>self.data


cpdef bytes encode(pixels, int quality, Job job):
    """Encodes C-contiguous 8-bit grey or RGB. Memory beyond `encode_cost` is charged to `job`."""
    cdef Planes given = Planes.around(pixels)
    if given.items[0].channels not in (1, 3):
        raise ValueError("a JPEG is grey or RGB")
    return encode_planes(given, quality, job)


cdef bytes encode_planes(Planes given, int quality, Job job):
    """Encodes one plane of grey or RGB, or three subsampled planes of Y, Cb and Cr."""
    cdef Py_ssize_t height = given.items[0].height, width = given.items[0].width
    cdef Planes planes = given
    if given.items[0].channels == 3:
        planes = Planes.of_size(height, width, True, True)
        planes.allocate()
    cdef Quality shared = quality_of(quality, planes.count)
    cdef Output out = Output.after(shared.header, usual_size(height, width), job)
    cdef uint8_t[4] size = [height >> 8, height & 255, width >> 8, width & 255]
    memcpy(out.start + shared.size_place, size, 4)
    with nogil:
        if planes is not given:
            kernels().split_colours(given.items, planes.items)
        write_units(planes, shared, out)
    return out.finish()


cdef Py_ssize_t encode_cost(Py_ssize_t height, Py_ssize_t width, bint from_rgb) noexcept:
    """Returns enough bytes for a photograph. Noise needs more, which is charged as it is used."""
    return 1024 + usual_size(height, width) + from_rgb * (height + 1) * (width + 1) * 3 // 2


cdef inline Py_ssize_t usual_size(Py_ssize_t height, Py_ssize_t width) noexcept:
    return LEAST_ROOM + height * width * 3 // 4


cdef int write_units(Planes planes, Quality quality, Output out) except -1 nogil:
    cdef uint8_t window[WINDOW + LARGEST_UNIT]
    cdef Bits bits = Bits(&window[0], 0, 0)
    cdef const Kernels* chosen = kernels()
    cdef int i, block, change, side = 1 if planes.count == 1 else 2  # blocks of luma in a unit
    cdef int[3] levels = [0, 0, 0]
    cdef int16_t coefficients[64]
    cdef uint64_t present
    cdef Py_ssize_t row, column, y, x
    for row in range((planes.items[0].height - 1) // (8 * side) + 1):
        for column in range((planes.items[0].width - 1) // (8 * side) + 1):
            for block in range(1 if side == 1 else 6):
                i = max(0, block - 3)
                y, x = (row, column) if i else (row * side + block // 2, column * side + block % 2)
                coefficients[0] = levels[i]
                present = transform(
                    chosen, &planes.items[i], 8 * y, 8 * x, quality.scales[i > 0], coefficients
                )
                change, levels[i] = coefficients[0] - levels[i], coefficients[0]
                write_block(&bits, &CODES[i > 0], coefficients, present, change)
            if bits.next - window >= WINDOW:
                out.take(window, bits.next)
                bits.next = window
    put(&bits, 0x7F, 7)  # pads the last byte with ones
    return out.take(window, bits.next)


cdef inline uint64_t transform(
    const Kernels* chosen,
    const Plane* plane,
    Py_ssize_t top,
    Py_ssize_t left,
    const float* scales,
    int16_t* out,
) noexcept nogil:
    """Transforms the block at `top`, `left`. Returns a mask of its non-zero coefficients.

    The mask is in the file's order. Past an edge of the plane, the last row or column is repeated.
    A block that is entirely outside the plane leaves `out` unchanged.
    """
    cdef uint8_t padded[64]
    cdef const uint8_t* row
    cdef uint64_t present, reordered = 0
    cdef Py_ssize_t y, x
    if top + 8 <= plane.height and left + 8 <= plane.width:
        row = plane.data + top * plane.stride
        present = chosen.forward_dct(row + left, plane.stride, scales, out)
    elif top < plane.height and left < plane.width:
        for y in range(8):
            row = plane.data + min(top + y, plane.height - 1) * plane.stride
            for x in range(8):
                padded[8 * y + x] = row[min(left + x, plane.width - 1)]
        present = chosen.forward_dct(padded, 8, scales, out)
    else:
        return 0
    for x in range(8):
        reordered |= REORDERED[x][present >> 8 * x & 255]
    return reordered


cdef inline void write_block(
    Bits* bits, const Codes* codes, const int16_t* coefficients, uint64_t present, int change
) noexcept nogil:
    """`change` is the difference between this block's DC coefficient and the previous block's."""
    cdef Number number = NUMBERS[LARGEST_NUMBER + change]
    cdef Word code = codes.dc[number.length]
    cdef size_t place, zeros, expected = 1
    put(bits, code.bits | number.bits, code.length)
    present &= ~<uint64_t>1
    while present:
        place = lowest_bit(present)
        present &= present - 1
        zeros, expected = place - expected, place + 1
        while zeros >= 16:
            put(bits, codes.ac[<int>SIXTEEN_ZEROS].bits, codes.ac[<int>SIXTEEN_ZEROS].length)
            zeros -= 16
        number = NUMBERS[LARGEST_NUMBER + coefficients[PLACES[place]]]
        code = codes.ac[16 * zeros + number.length]
        put(bits, code.bits | number.bits, code.length)
    if expected < 64:
        put(bits, codes.ac[<int>END_OF_BLOCK].bits, codes.ac[<int>END_OF_BLOCK].length)


cdef inline void put(Bits* bits, uint32_t value, unsigned int length) noexcept nogil:
    """Appends bits without a branch: it stores eight bytes, and advances past the complete ones."""
    bits.word = bits.word << length | value
    bits.count += length
    store_big_endian(bits.next, bits.word << (64 - bits.count))
    bits.next += bits.count >> 3
    bits.count &= 7
