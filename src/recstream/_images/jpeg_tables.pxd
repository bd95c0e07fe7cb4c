from libc.stdint cimport uint8_t, uint16_t

from recstream._images.jpeg_markers cimport Frame


cdef enum:
    LOOK_AHEAD = 10  # bits; a longer code takes a search
    # A code moves on by its zeros and its coefficient. These two move far past the block's end.
    END_OF_BLOCK = 128
    INVALID = 192


# What the next bits of a scan mean.
cdef struct Code:
    uint8_t length  # of the code and the number that follows it; 0 if that is not known yet
    uint8_t advance
    uint16_t mask  # of that number's bits


cdef struct Huffman:
    Code short_codes[1 << LOOK_AHEAD]
    Code codes[256]  # in the order of their bits
    int ends[17]  # by length: the first 16 bits that are no code so short
    int offsets[17]  # by length: from a code's bits to its place in `codes`


cdef struct Tables:
    Huffman huffman[2][2]  # for DC and for AC, by their numbers
    const Huffman* dc[3]  # by component
    const Huffman* ac[3]
    const uint8_t* quantisers[3]
    int restart_interval  # in coded units; 0 for none
    Py_ssize_t scan_start


cdef bint read_tables(const uint8_t* data, Py_ssize_t size, Frame frame, Tables* out) noexcept nogil
cdef Code long_code(const Huffman* table, int bits) noexcept nogil
