"""Lays out records as chunks, one record per chunk, and lists the chunks for the footer."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from recstream._core.wire cimport put_varint
from recstream._formats.arrayrecord.highway cimport hash_of_both
from recstream._formats.arrayrecord.riegeli cimport (
    BLOCK,
    BLOCK_HEADER,
    HEADER,
    LONGEST_PREFIX,
    RECORDS,
    ZSTD,
    BlockHeader,
    Header,
    after,
    block_header_at,
    hash_of_header,
    put_prefix,
)


cdef enum:
    LONGEST_ENTRY = 24
    WORTH_THE_GIL = 64 * 1024  # bytes


@cython.final
cdef class Laying:
    """The chunks of some records, starting at `offset` in a file.

    Record `i` is `data[edges[i] + margin:edges[i + 1]]`. If `plain` is given and `plain[i]` is not
    0, the record is a zstd frame that decompresses to that many bytes.
    """

    cdef const uint8_t[::1] data
    cdef const int64_t[::1] edges, plain
    cdef Py_ssize_t margin, count
    cdef readonly int64_t size  # the bytes that the chunks occupy in the file
    # The footer's records, and their sizes in one byte each.
    cdef readonly bytes entries, entry_sizes

    # The progress of `fill`.
    cdef Py_ssize_t begun  # the number of chunks started
    cdef int64_t at, start, end  # the current offset, and the bounds of the current chunk
    cdef Py_ssize_t done  # the bytes of the current chunk that have been written
    cdef uint8_t head[HEADER + LONGEST_PREFIX]
    cdef Py_ssize_t head_size
    cdef const uint8_t* body
    cdef Py_ssize_t body_size

    def __cinit__(
        self,
        const uint8_t[::1] data not None,
        const int64_t[::1] edges not None,
        Py_ssize_t margin,
        const int64_t[::1] plain,
        int64_t offset,
    ):
        self.data, self.edges, self.margin, self.plain = data, edges, margin, plain
        self.count = edges.shape[0] - 1
        if self.count < 0 or margin < 0 or (plain is not None and plain.shape[0] != self.count):
            raise ValueError("the edges, the margin and the sizes do not fit together")
        self.at = self.start = self.end = offset
        self.measure()

    def fill(self, uint8_t[::1] out not None, skip):
        """Fills `out` with the next bytes. Calls must come in order, as a `Sink` makes them."""
        cdef Py_ssize_t size = out.shape[0]
        if size > self.size - skip or size < 0:
            raise ValueError("there are not that many bytes")
        if size >= WORTH_THE_GIL:
            with nogil:
                self.put(&out[0], size)
        elif size:
            self.put(&out[0], size)

    cdef int measure(self) except -1:
        cdef bytearray entries = bytearray(self.count * LONGEST_ENTRY)
        cdef bytearray sizes = bytearray(self.count)
        cdef uint8_t* entry = entries
        cdef uint8_t* end
        cdef int64_t offset = self.at
        cdef Py_ssize_t i
        for i in range(self.count):
            if not 0 <= self.edges[i] <= self.edges[i + 1] - self.margin <= (
                self.data.shape[0] - self.margin
            ):
                raise ValueError(f"record {i} is not within the data")
            entry[0] = 0x08
            end = put_varint(entry + 1, offset)
            end[0] = 0x10
            end = put_varint(end + 1, self.look_at(i))
            end[0], end[1] = 0x18, 1
            (<uint8_t*>sizes)[i], entry = end + 2 - entry, end + 2
            offset = after(offset, self.head_size + self.body_size)
        self.entries = (<uint8_t*>entries)[:entry - <uint8_t*>entries]
        self.entry_sizes, self.size = bytes(sizes), offset - self.at
        return 0

    cdef inline uint64_t look_at(self, Py_ssize_t i) noexcept nogil:
        """Sets `body`, and `head` except for its `Header`. Returns the uncompressed size."""
        cdef int64_t plain = 0 if self.plain is None else self.plain[i]
        cdef uint8_t codec = ZSTD if plain else 0
        self.body = &self.data[0] + self.edges[i] + self.margin
        self.body_size = self.edges[i + 1] - self.edges[i] - self.margin
        plain = plain or self.body_size
        self.head_size = HEADER + put_prefix(self.head + <int>HEADER, codec, plain)
        return plain

    cdef inline void begin(self) noexcept nogil:
        cdef Header header
        header.plain = self.look_at(self.begun)
        header.length = self.head_size - HEADER + self.body_size
        header.data_hash = hash_of_both(
            self.head + <int>HEADER, self.head_size - HEADER, self.body, self.body_size
        )
        header.type_and_count = 1 << 8 | RECORDS
        header.hash = hash_of_header(&header)
        memcpy(self.head, &header, HEADER)
        self.begun += 1
        self.start, self.end, self.done = self.at, after(self.at, HEADER + header.length), 0

    cdef void put(self, uint8_t* out, Py_ssize_t size) noexcept nogil:
        cdef BlockHeader block_header
        cdef const uint8_t* source
        cdef Py_ssize_t count, place
        while size:
            if self.at == self.end:
                if self.begun == self.count:
                    return
                self.begin()
            place = self.at % BLOCK
            if place < BLOCK_HEADER:
                block_header = block_header_at(self.at - place, self.start, self.end)
                source, count = <uint8_t*>&block_header + place, min(size, BLOCK_HEADER - place)
            else:
                if self.done < self.head_size:
                    source, count = self.head + self.done, self.head_size - self.done
                else:
                    source = self.body + (self.done - self.head_size)
                    count = self.head_size + self.body_size - self.done
                count = min(count, size, BLOCK - place)
                self.done += count
            memcpy(out, source, count)
            out, size = out + count, size - count
            self.at += count


def end_of(int64_t offset, int64_t size):
    """Returns the end offset of `size` bytes that start at `offset`, allowing for block headers."""
    return after(offset, size)


def block_header(int64_t offset, int64_t start, int64_t end):
    """Returns the block header at `offset`, for a chunk from `start` to `end`."""
    cdef BlockHeader header = block_header_at(offset, start, end)
    return (<char*>&header)[:BLOCK_HEADER]


def chunk_header(uint64_t length, uint64_t data_hash, uint8_t type, uint64_t count, uint64_t plain):
    cdef Header header = Header(0, length, data_hash, count << 8 | type, plain)
    header.hash = hash_of_header(&header)
    return (<char*>&header)[:HEADER]
