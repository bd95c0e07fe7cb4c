"""Reads the tables of a JPEG, and determines whether the file is plain.

A *plain* JPEG is what nearly all cameras and programs write: grey or YCbCr, in one baseline scan,
with nothing out of place. The rules here must stay at least as strict as libjpeg's, because libjpeg
never sees a file that passes them.
"""

from libc.string cimport memcmp, memset

from recstream._images.jpeg_markers cimport (
    APP0,
    APP14,
    APP15,
    BASELINE,
    COM,
    DHT,
    DQT,
    DRI,
    EXTENDED,
    SOI,
    SOS,
    Segment,
    next_segment,
    size_of,
    starts_with,
)

cdef enum:
    MOST_BLOCKS = 10  # in a coded unit


# What the segments so far have defined. A pointer is NULL until its segment is found.
cdef struct Found:
    const uint8_t* components  # three bytes for each
    const uint8_t* quantisers[4]
    bint huffman[2][2]
    bint jfif


cdef bint read_tables(
    const uint8_t* data, Py_ssize_t size, Frame frame, Tables* out
) noexcept nogil:
    """Returns whether everything before the coded data is plain."""
    cdef Segment segment = Segment(SOI, 2, 2)
    cdef Py_ssize_t previous_end = 2
    cdef Found found
    memset(&found, 0, sizeof(Found))
    out.restart_interval = 0
    while next_segment(data, size, &segment) and segment.start == previous_end + 4:
        if segment.marker == SOS:
            out.scan_start = segment.end
            return read_scan(data + segment.start, size_of(segment), frame, &found, out)
        if not size_of(segment) or not read_segment(data, segment, frame, &found, out):
            break
        previous_end = segment.end
    return False


cdef bint read_segment(
    const uint8_t* data, Segment segment, Frame frame, Found* found, Tables* out
) noexcept nogil:
    cdef const uint8_t* payload = data + segment.start
    cdef Py_ssize_t at, size = size_of(segment)
    if segment.marker in (BASELINE, EXTENDED):
        found.components = payload + 6
        return size == 6 + 3 * frame.components
    if segment.marker == DHT:
        return read_huffman_tables(payload, payload + size, found, out)
    if segment.marker == DQT:
        for at in range(0, size, 65):
            if payload[at] > 3:  # the table has 16-bit numbers
                return False
            found.quantisers[payload[at]] = payload + at + 1
        return size % 65 == 0
    if segment.marker == DRI and size == 2:
        out.restart_interval = payload[0] << 8 | payload[1]
        return True
    if segment.marker == APP0 and starts_with(data, segment, b"JFIF\0", 5):
        found.jfif = size >= 14
    if segment.marker == APP14 and starts_with(data, segment, b"Adobe", 5):
        return size >= 12 and (frame.components == 1 or payload[11] == 1)  # YCbCr
    return APP0 <= segment.marker <= APP15 or segment.marker == COM


cdef bint read_scan(
    const uint8_t* header, Py_ssize_t size, Frame frame, const Found* found, Tables* out
) noexcept nogil:
    cdef int i, count = frame.components, blocks = 0, dc, ac
    cdef const uint8_t* component = found.components
    if component == NULL or count > 3 or size != 4 + 2 * count or header[0] != count:
        return False
    if count == 3 and not has_ycbcr_names(component[0], component[3], component[6], found.jfif):
        return False
    for i in range(count):
        dc, ac = header[2 + 2 * i] >> 4, header[2 + 2 * i] & 15
        if (
            header[1 + 2 * i] != component[0]
            or not (1 <= component[1] >> 4 <= 4 and 1 <= component[1] & 15 <= 4)
            or frame.most_down % frame.down[i]
            or frame.most_across % frame.across[i]
            or not (component[2] < 4 and found.quantisers[component[2]] != NULL)
            or not (dc < 2 and ac < 2 and found.huffman[0][dc] and found.huffman[1][ac])
        ):
            return False
        out.dc[i], out.ac[i] = &out.huffman[0][dc], &out.huffman[1][ac]
        out.quantisers[i] = found.quantisers[component[2]]
        blocks += frame.down[i] * frame.across[i]
        component += 3
    return blocks <= MOST_BLOCKS and memcmp(header + size - 3, b"\x00\x3f\x00", 3) == 0


cdef bint has_ycbcr_names(int first, int second, int third, bint jfif) noexcept nogil:
    """Without a JFIF segment, libjpeg infers the colour space from the components' IDs."""
    return first < second < third and (jfif or third <= 3)


cdef bint read_huffman_tables(
    const uint8_t* at, const uint8_t* end, Found* found, Tables* out
) noexcept nogil:
    cdef int length, count, is_ac, number
    while end - at > 16:
        is_ac, number, count = at[0] >> 4, at[0] & 15, 0
        for length in range(1, 17):
            count += at[length]
        if is_ac > 1 or number > 1 or count > min(256, end - at - 17):
            return False
        if not build_huffman(at, is_ac, &out.huffman[is_ac][number]):
            return False
        found.huffman[is_ac][number] = True
        at += 17 + count
    return at == end


cdef bint build_huffman(const uint8_t* counts, bint is_ac, Huffman* table) noexcept nogil:
    """`counts[n]` is the number of codes with n bits. The symbols follow `counts[16]`."""
    cdef int length, entry, spare, bits = 0, place = 0, _
    cdef Code code
    memset(table.short_codes, 0, sizeof(table.short_codes))
    for length in range(1, 17):
        if bits + counts[length] >= 1 << length:  # no code may be all ones
            return False
        table.offsets[length] = place - bits
        for _ in range(counts[length]):
            if not is_ac and counts[17 + place] > 15:
                return False
            code = table.codes[place] = code_of(counts[17 + place], length, is_ac)
            if (spare := LOOK_AHEAD - length) >= 0:
                for entry in range(bits << spare, (bits + 1) << spare):
                    table.short_codes[entry] = code
            bits, place = bits + 1, place + 1
        table.ends[length] = bits << (16 - length)
        bits *= 2
    return True


cdef Code code_of(int symbol, int length, bint is_ac) noexcept nogil:
    cdef int zeros = symbol >> 4, size = symbol & 15
    if is_ac and symbol == 0:
        return Code(length, END_OF_BLOCK, 0)
    if size > 11 - is_ac or (is_ac and size == 0 and zeros != 15):
        return Code(length, INVALID, 0)
    return Code(length + size, zeros + 1, (1 << size) - 1)


cdef Code long_code(const Huffman* table, int bits) noexcept nogil:
    """Returns the code at the start of 16 bits, if `short_codes` has no entry for it."""
    cdef int length
    for length in range(LOOK_AHEAD + 1, 17):
        if bits < table.ends[length]:
            return table.codes[(bits >> (16 - length)) + table.offsets[length]]
    return Code(16, INVALID, 0)
