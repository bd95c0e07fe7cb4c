"""PNG's per-byte work: the row filters and the CRC. None of it needs the GIL.

A *line* is a filter's number followed by one filtered row. A filter predicts each byte from the
corresponding bytes of the pixels to the left, above, and above left.
"""

from libc.stdint cimport int16_t
from libc.string cimport memcpy


cdef enum:
    NONE, SUB, UP, AVERAGE, PAETH


cdef inline int16_t distance(int16_t a, int16_t b) noexcept nogil:
    return max(<int16_t>(a - b), <int16_t>(b - a))


cdef inline uint8_t paeth(int16_t left, int16_t above, int16_t corner) noexcept nogil:
    # 16-bit arithmetic and no branches, so that compilers vectorise the encoder's loop.
    cdef int16_t to_left = distance(above, corner)
    cdef int16_t to_above = distance(left, corner)
    cdef int16_t to_corner = distance(left + above, corner + corner)
    cdef int16_t other = above if to_above <= to_corner else corner
    return <uint8_t>(left if to_left <= min(to_above, to_corner) else other)


cdef void filter_row(
    const uint8_t* row, const uint8_t* above, uint8_t* out, Py_ssize_t size, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(step):
        out[i] = row[i] - above[i]
    for i in range(step, size):
        out[i] = row[i] - paeth(row[i - step], above[i], above[i - step])


cdef void unfilter_row(
    const uint8_t* line, const uint8_t* above, uint8_t* out, Py_ssize_t size, Py_ssize_t step
) noexcept nogil:
    cdef uint8_t kind = line[0]
    cdef const uint8_t* row = line + 1
    cdef Py_ssize_t i
    if kind == NONE:
        memcpy(out, row, size)
    elif kind == SUB:
        memcpy(out, row, step)
        for i in range(step, size):
            out[i] = row[i] + out[i - step]
    elif kind == UP:
        for i in range(size):
            out[i] = row[i] + above[i]
    elif kind == AVERAGE:
        for i in range(step):
            out[i] = row[i] + (above[i] >> 1)
        for i in range(step, size):
            out[i] = row[i] + ((out[i - step] + above[i]) >> 1)
    else:
        undo_paeth(row, above, out, size, step)


cdef inline void undo_paeth(
    const uint8_t* row, const uint8_t* above, uint8_t* out, Py_ssize_t size, Py_ssize_t step
) noexcept nogil:
    """With a constant `step`, the pixel to the left stays in registers."""
    cdef int16_t[8] left = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef int16_t[8] corner = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t pixel, byte, i
    for pixel in range(size // step):
        for byte in range(step):
            i = pixel * step + byte
            left[byte] = <uint8_t>(row[i] + paeth(left[byte], above[i], corner[byte]))
            corner[byte] = above[i]
            out[i] = <uint8_t>left[byte]


cdef void filter_rows(Rows rows, bint swap, uint8_t* lines) noexcept nogil:
    """Applies the Paeth filter. With `swap`, the rows hold little-endian 16-bit samples."""
    cdef Py_ssize_t i, _
    for _ in range(rows.count):
        lines[0] = PAETH
        filter_row(rows.first, rows.above, lines + 1, rows.size, rows.step)
        for i in range(1, rows.size if swap else 0, 2):
            lines[i], lines[i + 1] = lines[i + 1], lines[i]
        rows.above = rows.first
        rows.first += rows.size
        lines += rows.size + 1


cdef bint has_known_filters(const uint8_t* lines, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(count):
        if lines[line * (size + 1)] > PAETH:
            return False
    return True


cdef void unfilter_rows(const uint8_t* lines, Rows rows) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(rows.count):
        if lines[0] == PAETH and rows.step == 3:
            undo_paeth(lines + 1, rows.above, rows.first, rows.size, 3)
        elif lines[0] == PAETH and rows.step == 4:
            undo_paeth(lines + 1, rows.above, rows.first, rows.size, 4)
        else:
            unfilter_row(lines, rows.above, rows.first, rows.size, rows.step)
        rows.above = rows.first
        rows.first += rows.size
        lines += rows.size + 1


# libpng writes a chunk for every 8 KiB. A library call for each chunk would wait for the GIL each
# time, so the CRC-32 of incoming chunks is computed here, eight bytes at a time.
cdef uint32_t CRC_TABLES[8][256]


cdef void fill_crc_tables() noexcept:
    cdef uint32_t crc
    cdef int byte, table, _
    for byte in range(256):
        crc = byte
        for table in range(8):
            for _ in range(8):
                crc = (crc >> 1) ^ (0xEDB88320U if crc & 1 else 0)
            CRC_TABLES[table][byte] = crc


fill_crc_tables()


cdef uint32_t crc32(const uint8_t* data, Py_ssize_t size) noexcept nogil:
    cdef uint32_t crc = 0xFFFFFFFFU
    cdef uint32_t before
    cdef int i
    while size >= 8:
        before = crc
        crc = 0
        for i in range(4):
            crc ^= CRC_TABLES[7 - i][data[i] ^ <uint8_t>(before >> 8 * i)]
            crc ^= CRC_TABLES[3 - i][data[4 + i]]
        data += 8
        size -= 8
    for i in range(size):
        crc = (crc >> 8) ^ CRC_TABLES[0][data[i] ^ <uint8_t>crc]
    return ~crc


cdef bint is_sealed(const uint8_t* chunk) noexcept nogil:
    """Whether a chunk, which must be complete, has the right CRC."""
    cdef Py_ssize_t size = big_endian(chunk)
    return crc32(chunk + 4, size + 4) == big_endian(chunk + 8 + size)
