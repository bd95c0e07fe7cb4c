"""Decodes a plain JPEG to planes at a fraction of its size, or only checks it.

The decoder never reports a reason. libjpeg judges any file that is not plain or not valid.
"""

cimport cython
from libc.math cimport M_PI, ceil, cos, sqrt
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcpy, memmove, memset

from recstream._images.jpeg_markers cimport BASELINE, EOI, EXTENDED, RST0
from recstream._images.jpeg_tables cimport (
    END_OF_BLOCK,
    INVALID,
    LOOK_AHEAD,
    Code,
    Huffman,
    Tables,
    long_code,
    read_tables,
)
from recstream._images.kernels cimport ZIGZAG, Basis, Kernels, Plane, kernels, load_big_endian
from recstream._images.planes cimport Extent

cdef enum:
    WINDOW = 8192
    LARGEST_UNIT = 2560  # bytes: ten blocks of 64 codes of 27 bits, plus the read-ahead
    LARGEST_DC = 2047

# A block's side is decoded to this many more pixels than its final size needs. The resampling
# filter does the rest of the shrinking, because it aliases less than shrinking blocks does.
cdef double SPARE_PIXELS = 1.5

# The number that follows a code, indexed by the code's mask plus the number's bits.
cdef float NUMBERS[2 * LARGEST_DC + 1]
# The value of each DCT basis function relative to frequency 0, indexed by block size, pixel and
# frequency.
cdef float WAVES[9][8][8]


cdef void fill_tables() noexcept:
    cdef int size, bits, mask, pixel, frequency
    for size in range(1, 12):
        mask = (1 << size) - 1
        for bits in range(mask + 1):
            NUMBERS[mask + bits] = bits if 2 * bits > mask else bits - mask
    for size in range(1, 9):
        for pixel in range(size):
            WAVES[size][pixel][0] = 1
            for frequency in range(1, size):
                WAVES[size][pixel][frequency] = <float>(
                    sqrt(2) * cos((2 * pixel + 1) * frequency * M_PI / (2 * size))
                )


fill_tables()


# A sliding window on the coded data, without the zero byte that follows each 0xFF in the file.
cdef struct Window:
    const uint8_t* unread  # points into the file
    const uint8_t* end
    bint at_marker  # whether `unread` is at a marker or at the end of the file
    uint8_t* filled
    uint8_t bytes[WINDOW + LARGEST_UNIT]  # a damaged unit may read past `filled`


cdef struct Bits:
    const uint8_t* next  # points into the window
    uint64_t word  # its highest `count` bits are the next bits of the scan
    unsigned int count


cdef struct Component:
    const Huffman* dc
    const Huffman* ac
    int down, across  # blocks in a unit
    float level  # the DC coefficient of the previous block
    float coefficients[64 + INVALID]  # an end-of-block code is stored past the first 64
    Plane plane
    Basis basis  # its size is 0 if the component is not kept


@cython.final
cdef class Decoder:
    @staticmethod
    cdef Decoder of(bytes data, Frame frame):
        """Returns a decoder, or None if the frame header shows that the file is not plain."""
        if frame.kind not in (BASELINE, EXTENDED) or frame.multiscan or frame.components > 3:
            return None
        cdef Decoder decoder = Decoder.__new__(Decoder)
        decoder.data, decoder.start, decoder.size = data, data, len(data)
        decoder.frame, decoder.planes = frame, Planes.__new__(Planes)
        decoder.units_down = (frame.height - 1) // (8 * frame.most_down) + 1
        decoder.units_across = (frame.width - 1) // (8 * frame.most_across) + 1
        return decoder

    cdef void keep(self, Planes wanted, bint transposed) noexcept:
        """Lays out `planes`, each at the lowest resolution that resampling to `wanted` needs."""
        cdef Frame frame = self.frame
        cdef double down, across, needed
        cdef Extent goal
        cdef int i, size
        for i in range(wanted.count):
            down = frame.height * frame.down[i] / (8.0 * frame.most_down)  # in blocks
            across = frame.width * frame.across[i] / (8.0 * frame.most_across)
            goal = wanted.extents[i]
            if transposed:
                goal = Extent(goal.width, goal.height)
            needed = max(goal.height / down, goal.width / across) + SPARE_PIXELS
            size = self.block_sizes[i] = <int>min(ceil(needed), 8)
            self.planes.add(
                Extent(down * size, across * size),
                self.units_down * frame.down[i] * size,
                self.units_across * frame.across[i] * size + 8,
                True,
            )

    cdef bint run(self) noexcept nogil:
        """Fills `planes`, which must be allocated. Returns whether the file is plain and valid."""
        cdef Tables tables
        cdef Component components[3]
        cdef Window window
        cdef int i, count = self.frame.components
        if not read_tables(self.start, self.size, self.frame, &tables):
            return False
        for i in range(count):
            components[i].dc, components[i].ac = tables.dc[i], tables.ac[i]
            components[i].down, components[i].across = self.frame.down[i], self.frame.across[i]
            components[i].plane = self.planes.items[i]
            memset(components[i].coefficients, 0, sizeof(components[i].coefficients))
            build_basis(&components[i].basis, self.block_sizes[i], tables.quantisers[i])
        memset(&window, 0, sizeof(Window))
        window.unread, window.end = self.start + tables.scan_start, self.start + self.size

        cdef Py_ssize_t first = 0, stop, units = self.units_down * self.units_across
        cdef Py_ssize_t interval = tables.restart_interval or units
        while first < units:
            stop = min(first + interval, units)
            if not read_units(&window, components, count, first, stop, self.units_across):
                return False
            if not pass_marker(&window, EOI if stop == units else RST0 + first // interval % 8):
                return False
            first = stop
        return True


cdef void build_basis(Basis* basis, int size, const uint8_t* quantisers) noexcept nogil:
    cdef int u, v, x
    basis.size = size
    memcpy(basis.down, WAVES[size], sizeof(basis.down))
    for u in range(size):
        for v in range(size):
            for x in range(8):
                basis.across[u][v][x] = WAVES[size][x][v] * quantisers[ZIGZAG[u][v]] / 8


cdef bint read_units(
    Window* window,
    Component* components,
    int count,
    Py_ssize_t first,
    Py_ssize_t stop,
    Py_ssize_t units_across,
) noexcept nogil:
    """Decodes the units between two markers. Returns whether they use exactly that data."""
    cdef const Kernels* chosen = kernels()
    cdef Bits bits = Bits(&window.bytes[0], 0, 0)
    cdef Py_ssize_t row = first // units_across, column = first % units_across, y, x, _
    cdef Component* component
    cdef int i, size
    window.filled, window.at_marker = window.bytes, False
    for i in range(count):
        components[i].level = 0
    for _ in range(first, stop):
        if window.filled - bits.next < LARGEST_UNIT and not window.at_marker:
            slide(window, bits.next)
            bits.next = window.bytes
        refill(&bits)
        for i in range(count):
            component, size = &components[i], components[i].basis.size
            for y in range(row * component.down, (row + 1) * component.down):
                for x in range(column * component.across, (column + 1) * component.across):
                    if not read_block(&bits, component, size > 0):
                        return False
                    if size:
                        chosen.inverse_dct(
                            component.coefficients,
                            &component.basis,
                            component.plane.data + (y * component.plane.stride + 2 * x) * size,
                            component.plane.stride,
                        )
        if bits_left(window, &bits) < 0:
            return False
        column += 1
        if column == units_across:
            row, column = row + 1, 0
    return window.at_marker and bits_left(window, &bits) < 8


cdef inline bint read_block(Bits* bits, Component* component, bint keep) noexcept nogil:
    cdef float* coefficients = component.coefficients
    cdef const Huffman* table = component.ac
    cdef Code code = next_code(bits, component.dc)
    component.level += take_number(bits, code)
    if code.advance == INVALID or not -LARGEST_DC <= component.level <= LARGEST_DC:
        return False
    coefficients[0] = component.level
    cdef size_t place = 0
    if keep:
        while place < 63:
            code = next_code(bits, table)
            place += code.advance
            coefficients[place] = take_number(bits, code)
    else:
        while place < 63:
            code = next_code(bits, table)
            place += code.advance
            take_number(bits, code)
    return place == 63 or END_OF_BLOCK <= place < INVALID


cdef inline Code next_code(Bits* bits, const Huffman* table) noexcept nogil:
    """Looks up the next code before refilling, so that the two overlap. Enough bits always remain.
    """
    cdef Code code = table.short_codes[bits.word >> (64 - LOOK_AHEAD)]
    refill(bits)
    return code if code.length else long_code(table, <int>(bits.word >> 48))


cdef inline void refill(Bits* bits) noexcept nogil:
    """Refills to at least 56 bits without a branch. Any extra bits are loaded again next time."""
    bits.word |= load_big_endian(bits.next) >> bits.count
    bits.next += (63 - bits.count) >> 3
    bits.count |= 56


cdef inline float take_number(Bits* bits, Code code) noexcept nogil:
    cdef uint64_t taken = bits.word >> (64 - code.length)
    bits.word <<= code.length
    bits.count -= code.length
    return NUMBERS[code.mask + (taken & code.mask)]


cdef inline Py_ssize_t bits_left(const Window* window, const Bits* bits) noexcept nogil:
    return 8 * (window.filled - bits.next) + bits.count


cdef void slide(Window* window, const uint8_t* kept) noexcept nogil:
    """Moves the bytes from `kept` on to the start of the window, and fills the rest."""
    cdef Py_ssize_t size = window.filled - kept
    cdef const uint8_t* found
    memmove(window.bytes, kept, size)
    window.filled = window.bytes + size
    while not window.at_marker and (size := window.bytes + WINDOW - window.filled):
        size = min(size, window.end - window.unread)
        found = <const uint8_t*>memchr(window.unread, 0xFF, size)
        if found != NULL:
            size = found - window.unread
        memcpy(window.filled, window.unread, size)
        window.filled += size
        window.unread += size
        if found != NULL and window.end - found >= 2 and found[1] == 0:
            window.filled[0] = 0xFF
            window.filled += 1
            window.unread += 2
        else:
            window.at_marker = found != NULL or window.unread == window.end


cdef bint pass_marker(Window* window, int marker) noexcept nogil:
    while window.unread < window.end and window.unread[0] == 0xFF:
        window.unread += 1
    if window.unread == window.end or window.unread[0] != marker:
        return False
    window.unread += 1
    return True
