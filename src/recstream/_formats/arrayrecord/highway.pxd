from libc.stdint cimport uint8_t, uint64_t


cdef uint64_t hash_of(const uint8_t* data, size_t size) noexcept nogil
cdef uint64_t hash_of_both(
    const uint8_t* first, size_t first_size, const uint8_t* data, size_t size
) noexcept nogil
