cdef void* map_pages(size_t size) noexcept nogil
cdef void unmap_pages(void* memory, size_t size) noexcept nogil
