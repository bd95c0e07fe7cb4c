cdef void free_pages(void* memory, size_t size) noexcept nogil
