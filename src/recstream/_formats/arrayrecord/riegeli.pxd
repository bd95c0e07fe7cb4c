# The layout of a Riegeli file, which is a sequence of chunks. All numbers are little-endian.
#
# A chunk is a `Header` followed by its data. There is a `BlockHeader` at each multiple of `BLOCK`,
# even in the middle of a chunk's header, and no length includes it. If a chunk starts at such an
# offset, the block header there belongs to that chunk.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from recstream._core.wire cimport put_varint, varint_size
from recstream._formats.arrayrecord.highway cimport hash_of


cdef enum:
    BLOCK = 65536
    BLOCK_HEADER = 24
    HEADER = 40
    RECORDS = 0x72  # the type of a chunk that holds records one after another
    ZSTD = 0x7A
    LONGEST_PREFIX = 40


cdef struct Header:
    uint64_t hash  # the hash of the rest of the header
    uint64_t length  # the length of the data
    uint64_t data_hash
    uint64_t type_and_count  # one byte for the type, and seven for the number of records
    uint64_t plain  # the size of the records, before any compression


cdef struct BlockHeader:
    uint64_t hash  # the hash of the rest of the header
    uint64_t back, on  # the distances to the start and the end of the enclosing chunk


cdef inline int64_t after(int64_t offset, int64_t size) noexcept nogil:
    """Returns the end offset of `size` bytes that start at `offset`, allowing for block headers."""
    cdef int64_t used = (offset + BLOCK - BLOCK_HEADER - 1) % BLOCK
    return offset + size + BLOCK_HEADER * ((size + used) // (BLOCK - BLOCK_HEADER))


cdef inline uint64_t hash_of_header(const Header* header) noexcept nogil:
    return hash_of(<const uint8_t*>&header.length, HEADER - 8)


cdef inline BlockHeader block_header_at(int64_t offset, int64_t start, int64_t end) noexcept nogil:
    cdef BlockHeader header = BlockHeader(0, offset - start, end - offset)
    header.hash = hash_of(<const uint8_t*>&header.back, BLOCK_HEADER - 8)
    return header


cdef inline Py_ssize_t put_prefix(uint8_t* out, uint8_t codec, uint64_t size) noexcept nogil:
    """Writes the part of a one-record chunk's data that precedes the record or its zstd frame.

    The prefix is the codec, the length of the list of sizes, and that list. With zstd, the list is
    stored as its uncompressed length and a frame of one raw block, and the record's uncompressed
    length follows. Returns the size of the prefix.
    """
    cdef Py_ssize_t length = varint_size(size)
    out[0] = codec
    if codec != ZSTD:
        out[1] = length
        return put_varint(out + 2, size) - out
    out[1], out[2] = 10 + length, length
    out[3], out[4], out[5], out[6] = 0x28, 0xB5, 0x2F, 0xFD
    out[7], out[8], out[9], out[10], out[11] = 0x20, length, length << 3 | 1, 0, 0
    return put_varint(put_varint(out + 12, size), size) - out
