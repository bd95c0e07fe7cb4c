from libc.stdint cimport uint8_t, uint16_t

from recstream._images.jpeg_markers cimport Frame


cdef enum:
    LOOK_AHEAD = 10  # in bits; a longer code needs a search
    # A code advances the position by its zeros and its coefficient. These two special values
    # advance it far past the end of the block.
    END_OF_BLOCK = 128
    INVALID = 192


# What the next bits of a scan mean.
cdef struct Code:
    uint8_t length  # bits in the code and the number after it; 0 if the code is too long to look up
    uint8_t advance
    uint16_t mask  # the mask for that number's bits


cdef struct Huffman:
    Code short_codes[1 << LOOK_AHEAD]
    Code codes[256]  # in the order of their bits
    int ends[17]  # by length: the lowest 16-bit value that starts with a longer code
    int offsets[17]  # by length: added to a code's bits to get its index in `codes`


cdef struct Tables:
    Huffman huffman[2][2]  # indexed by DC or AC, and then by table number
    const Huffman* dc[3]  # by component
    const Huffman* ac[3]
    const uint8_t* quantisers[3]
    int restart_interval  # in coded units; 0 for none
    Py_ssize_t scan_start


cdef bint read_tables(const uint8_t* data, Py_ssize_t size, Frame frame, Tables* out) noexcept nogil
cdef Code long_code(const Huffman* table, int bits) noexcept nogil
