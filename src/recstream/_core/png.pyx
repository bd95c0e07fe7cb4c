"""PNG's work for every byte: row filters and the IDAT chunks. All of it runs without the GIL.

A *line* is a filter's number followed by one filtered row. `step` is the bytes in a pixel, at
least 1: a filter predicts each byte from its counterparts to the left, above and above left.
"""

from libc.stdint cimport int16_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy


cdef enum:
    NONE, SUB, UP, AVERAGE, PAETH

cdef enum:
    CHUNK_FRAME = 12  # length, type and CRC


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
        for i in range(step):
            out[i] = row[i] + above[i]
        for i in range(step, size):
            out[i] = row[i] + paeth(out[i - step], above[i], above[i - step])


cdef int check_shapes(
    const uint8_t[:, ::1] rows,
    const uint8_t[:, ::1] lines,
    const uint8_t[::1] above,
    Py_ssize_t step,
) except -1:
    if (
        lines.shape[0] != rows.shape[0]
        or lines.shape[1] != rows.shape[1] + 1
        or above.shape[0] != rows.shape[1]
        or not 1 <= step <= rows.shape[1]
    ):
        raise ValueError("the rows, the lines and the step do not match")
    return 0


def filter_rows(
    const uint8_t[:, ::1] rows not None,
    const uint8_t[::1] above not None,
    Py_ssize_t step,
    uint8_t[:, ::1] lines not None,
):
    """Fills `lines` with `rows` under the Paeth filter. `above` is the row before the first."""
    check_shapes(rows, lines, above, step)
    cdef const uint8_t* previous = &above[0]
    cdef Py_ssize_t y
    with nogil:
        for y in range(rows.shape[0]):
            lines[y, 0] = PAETH
            filter_row(&rows[y, 0], previous, &lines[y, 1], rows.shape[1], step)
            previous = &rows[y, 0]


def unfilter_rows(
    const uint8_t[:, ::1] lines not None,
    const uint8_t[::1] above not None,
    Py_ssize_t step,
    uint8_t[:, ::1] rows not None,
):
    """Fills `rows` from `lines`, whose filter numbers the caller has checked."""
    check_shapes(rows, lines, above, step)
    cdef const uint8_t* previous = &above[0]
    cdef Py_ssize_t y
    with nogil:
        for y in range(rows.shape[0]):
            unfilter_row(&lines[y, 0], previous, &rows[y, 0], rows.shape[1], step)
            previous = &rows[y, 0]


# libpng writes a chunk per 8 KiB. A library call for each would queue for the GIL as often,
# so the CRC-32 of incoming chunks is computed here, eight bytes at a time.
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


cdef inline uint32_t big_endian(const uint8_t* data) noexcept nogil:
    return <uint32_t>data[0] << 24 | data[1] << 16 | data[2] << 8 | data[3]


cdef Py_ssize_t idat_size(const uint8_t[::1] data, Py_ssize_t at) noexcept nogil:
    """The size of the payload at `at`, or -1 unless a whole IDAT chunk lies there."""
    cdef Py_ssize_t room = data.shape[0] - at - CHUNK_FRAME
    if at < 0 or room < 0 or memcmp(&data[at + 4], b"IDAT", 4) != 0:
        return -1
    cdef uint32_t size = big_endian(&data[at])
    return <Py_ssize_t>size if size <= <size_t>room else -1


def measure_idat(const uint8_t[::1] data not None, Py_ssize_t at):
    """Where the run of whole IDAT chunks that starts at `at` ends, and its payloads' total size."""
    cdef Py_ssize_t total = 0
    cdef Py_ssize_t size = idat_size(data, at)
    while size >= 0:
        total += size
        at += size + CHUNK_FRAME
        size = idat_size(data, at)
    return at, total


def join_idat(const uint8_t[::1] data not None, Py_ssize_t at, uint8_t[::1] out not None):
    """Copies that run's payloads to `out`. Returns whether they fit and every CRC is right."""
    cdef Py_ssize_t filled = 0
    cdef Py_ssize_t size = idat_size(data, at)
    with nogil:
        while 0 <= size <= out.shape[0] - filled:
            if crc32(&data[at + 4], size + 4) != big_endian(&data[at + 8 + size]):
                break
            memcpy(&out[filled], &data[at + 8], size)
            filled += size
            at += size + CHUNK_FRAME
            size = idat_size(data, at)
    return size < 0
