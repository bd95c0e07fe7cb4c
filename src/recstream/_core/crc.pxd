from libc.stdint cimport uint8_t, uint32_t, uint64_t

cdef uint32_t extend(uint32_t crc, const uint8_t* data, size_t size) noexcept nogil
cpdef uint32_t combine(uint32_t first, uint32_t second, uint64_t size) noexcept nogil
