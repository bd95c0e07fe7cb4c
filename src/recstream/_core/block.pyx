"""The buffer in which encoded records travel from `write` to the disk."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from recstream._core.platform cimport map_pages, unmap_pages

from recstream._core.crc import crc32c

# Blocks of this size or more are mapped, not allocated. One thread creates a block and another
# frees it, so the first thread's heap would otherwise retain the memory.
cdef Py_ssize_t LARGE_BLOCK = 1024 * 1024


@cython.final
cdef class Block:
    """Complete encoded records, back to back. At least one record of `room` bytes fits."""

    def __cinit__(self, Py_ssize_t room):
        if room < 0:
            raise ValueError("a block's room cannot be negative")
        cdef Py_ssize_t slots = room // sizeof(Py_ssize_t) + 2
        self.capacity = self.goal = slots * sizeof(Py_ssize_t)
        if self.capacity >= LARGE_BLOCK:
            self.memory = self.data = <uint8_t*>map_pages(self.capacity)
        else:
            self.memory = self.data = <uint8_t*>malloc(self.capacity)
        if self.memory == NULL:
            raise MemoryError(f"no memory for a block of {room} bytes")
        self.ends = <Py_ssize_t*>self.memory + slots

    def __dealloc__(self):
        if self.memory != NULL and self.capacity >= LARGE_BLOCK:
            unmap_pages(self.memory, self.capacity)
        else:
            free(self.memory)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, True, flags)
        self.views += 1

    def __releasebuffer__(self, Py_buffer* view):
        self.views -= 1

    def reset(self, size_t offset, size_t alignment, Py_ssize_t goal):
        """Empties the block, which then counts as full once it holds `goal` bytes.

        The data starts at an address equal to `offset` modulo `alignment`. This costs less than
        `alignment` bytes of room.
        """
        if not 0 < alignment <= self.capacity - sizeof(Py_ssize_t):
            raise ValueError("the block is too small for that alignment")
        if goal <= 0:
            raise ValueError("a block must take a record")
        cdef size_t drift = <uintptr_t>self.memory % alignment
        self.data = self.memory + (offset % alignment + alignment - drift) % alignment
        self.size = self.count = self.summed = self.crc = 0
        self.goal = goal

    cpdef Py_ssize_t offset(self, Py_ssize_t index) except -1:
        """Returns the offset at which record `index` starts. `offset(count)` is the end."""
        if not 0 <= index <= self.count:
            raise IndexError(index)
        return self.ends[-index] if index else 0

    def edges(self, Py_ssize_t start, Py_ssize_t stop):
        """Returns `offset(i)` for each `i` from `start` to `stop` inclusive, packed as int64."""
        cdef bytearray found = bytearray(max(0, stop + 1 - start) * sizeof(int64_t))
        cdef int64_t* out = <int64_t*><char*>found
        cdef Py_ssize_t index
        for index in range(start, stop + 1):
            out[index - start] = self.offset(index)
        return found

    def view(self, Py_ssize_t start, Py_ssize_t stop):
        """Returns a view of the bytes of the records from `start` up to `stop`."""
        return memoryview(self)[self.offset(start):self.offset(stop)]

    def checksum(self, Py_ssize_t start, Py_ssize_t stop):
        """Returns the CRC-32C of `view(start, stop)`. The whole block's CRC is already known."""
        if start or stop != self.count:
            return crc32c(self.view(start, stop))
        self.sum_up()
        return self.crc
