"""Encodes documents into a block, and splits them up for Megatron's two files.

A document of one sequence is stored as just its tokens, so a block of them is a range of the .bin
file. A document of several sequences is stored as their tokens, followed by the length of each
sequence and the number of sequences, as int32.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from recstream._core.block cimport Block
from recstream._core.encoder cimport Encoder
from recstream._core.values cimport Slot, Value

from recstream._formats.megatron.header import LARGEST_DOCUMENT


@cython.final
cdef class TokenEncoder(Encoder):
    """Encodes one slot of numbers, which is not optional and has at most one dimension."""

    cdef readonly bint several  # whether a document may have any number of sequences, not just one
    cdef Py_ssize_t itemsize, step_size
    cdef bint has_steps

    def __init__(self, slots, conform):
        Encoder.__init__(self, slots, conform)
        cdef Slot slot
        (slot,) = self.slots
        self.itemsize, self.step_size = slot.itemsize, slot.step_size
        self.has_steps, self.several = slot.sequence, slot.sequence and slot.ndim > 0
        self.largest = LARGEST_DOCUMENT
        self.too_large = "it takes {:,} bytes, and a document must stay under 2 GiB; split it"

    cdef inline Py_ssize_t length_of(self, const Value* row, Py_ssize_t step) noexcept nogil:
        return self.step_size if row.parts == NULL else row.parts[step].count

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        cdef Py_ssize_t step, tokens = 0
        if not self.several:
            return row.count * self.itemsize
        for step in range(row.count):
            tokens += self.length_of(row, step)
        return tokens * self.itemsize + (row.count + 1) * sizeof(int32_t)

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t step
        if not self.has_steps:
            put(out, row.data, size)
            return True
        if row.parts == NULL:
            out = put(out, row.data, row.count * self.step_size * self.itemsize)
        else:
            for step in range(row.count):
                out = put(out, row.parts[step].data, row.parts[step].count * self.itemsize)
        if self.several:
            for step in range(row.count):
                out = put_int32(out, self.length_of(row, step))
            put_int32(out, row.count)
        return True

    def lengths(self, Block block not None, Py_ssize_t start, Py_ssize_t stop):
        """Returns the lengths of those one-sequence documents, as the index stores them."""
        cdef Py_ssize_t index, end, before = block.offset(start)
        cdef bytearray lengths = bytearray((stop - start) * sizeof(int32_t))
        cdef uint8_t* out = lengths
        for index in range(start, stop):
            end = block.offset(index + 1)
            out, before = put_int32(out, (end - before) // self.itemsize), end
        return lengths

    def split(self, Block block not None, Py_ssize_t start, Py_ssize_t stop, int64_t earlier):
        """Splits documents of several sequences into three buffers.

        They hold the tokens, the length of each sequence, and the running count of sequences at the
        end of each document. That count starts from `earlier`.
        """
        cdef Py_ssize_t index, size, sequences = 0
        cdef const uint8_t* row
        for index in range(start, stop):
            sequences += sequences_in(block, index)
        size = block.offset(stop) - block.offset(start)
        cdef bytearray tokens = bytearray(size - (sequences + stop - start) * sizeof(int32_t))
        cdef bytearray lengths = bytearray(sequences * sizeof(int32_t))
        cdef bytearray ends = bytearray((stop - start) * sizeof(int64_t))
        cdef uint8_t* next_token = tokens
        cdef uint8_t* next_length = lengths
        cdef uint8_t* next_end = ends
        for index in range(start, stop):
            sequences, row = sequences_in(block, index), block.data + block.offset(index)
            size = block.offset(index + 1) - block.offset(index) - (sequences + 1) * sizeof(int32_t)
            earlier += sequences
            next_token = put(next_token, row, size)
            next_length = put(next_length, row + size, sequences * sizeof(int32_t))
            next_end = put(next_end, &earlier, sizeof(earlier))
        return tokens, lengths, ends


cdef Py_ssize_t sequences_in(Block block, Py_ssize_t index) except -1:
    cdef int32_t count = -1
    cdef Py_ssize_t end = block.offset(index + 1)
    cdef Py_ssize_t room = (end - block.offset(index)) // <Py_ssize_t>sizeof(int32_t)
    if room:
        memcpy(&count, block.data + end - sizeof(count), sizeof(count))
    if not 0 <= count < room:
        raise ValueError("the block does not hold documents of several sequences")
    return count


cdef inline uint8_t* put(uint8_t* out, const void* data, Py_ssize_t size) noexcept nogil:
    if size:
        memcpy(out, data, size)
    return out + size


cdef inline uint8_t* put_int32(uint8_t* out, Py_ssize_t number) noexcept nogil:
    cdef int32_t narrow = <int32_t>number
    return put(out, &narrow, sizeof(narrow))
