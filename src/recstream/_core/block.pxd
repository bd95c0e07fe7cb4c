cimport cython
from libc.stdint cimport uint8_t, uint32_t

from recstream._core.crc cimport extend


cdef extern from * nogil:
    """
    #ifdef __GNUC__
    #define prefetch_for_writing(address) __builtin_prefetch(address, 1)
    #else
    #define prefetch_for_writing(address)
    #endif
    """
    void prefetch_for_writing(const void* address)


cdef enum:
    CACHE_LINE = 64
    LOOK_AHEAD = 2048
    # Bytes are checksummed while they are still in the first-level cache.
    FRESH_BYTES = 16 * 1024


@cython.final
cdef class Block:
    # Records grow upwards from `data`. Their end offsets grow downwards from `ends`, so one
    # allocation bounds both, however small the records are.
    cdef uint8_t* memory
    cdef uint8_t* data
    cdef Py_ssize_t* ends
    cdef readonly Py_ssize_t capacity  # bytes allocated
    cdef readonly Py_ssize_t size  # bytes of records
    cdef readonly Py_ssize_t count  # records
    cdef readonly Py_ssize_t views  # exported buffers; the block must not be reset while any exist
    cdef Py_ssize_t goal  # the block accepts no more records once it reaches this size
    cdef Py_ssize_t summed  # bytes that `crc` covers
    cdef uint32_t crc

    cdef inline uint8_t* tail(self) noexcept nogil:
        return self.data + self.size

    cdef inline bint has_room(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t room = <uint8_t*>(self.ends - self.count - 1) - self.tail()
        return size <= room and self.size < self.goal

    cdef inline void commit(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t line
        self.size += size
        self.count += 1
        self.ends[-self.count] = self.size
        # A reused block is not in the CPU's cache. Without a prefetch, the next records would stall
        # on each cache line.
        for line in range(min(size, LOOK_AHEAD) // CACHE_LINE + 1):
            prefetch_for_writing(self.tail() + LOOK_AHEAD - line * CACHE_LINE)
        if self.size - self.summed >= FRESH_BYTES:
            self.sum_up()

    cdef inline void sum_up(self) noexcept nogil:
        self.crc = extend(self.crc, self.data + self.summed, self.size - self.summed)
        self.summed = self.size

    cpdef Py_ssize_t offset(self, Py_ssize_t index) except -1
