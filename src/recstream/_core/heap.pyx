"""Returns freed memory to the system.

glibc gives each thread a heap, and lets each keep up to 64 MB that has been freed. Over many
workers that is more than the whole budget. `malloc_trim` does not reach the top of those heaps,
and `mallopt` would slow the caller's own allocations for good.
"""

from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    """
    #ifdef __GLIBC__
    #include <sys/mman.h>
    #include <unistd.h>
    static void drop_pages(void *memory, size_t size) {
        const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
        const uintptr_t start = ((uintptr_t)memory + page - 1) / page * page;
        const uintptr_t end = ((uintptr_t)memory + size) / page * page;
        if (start < end) madvise((void *)start, end - start, MADV_DONTNEED);
    }
    #else
    #define drop_pages(memory, size)
    #endif
    """
    void drop_pages(void* memory, size_t size)


cdef enum:
    PIECE = 512 * 1024
    MOST_PIECES = 256


cdef void free_pages(void* memory, size_t size) noexcept nogil:
    """`free`, leaving none of the memory resident."""
    drop_pages(memory, size)
    free(memory)


def trim(size_t size):
    """Makes up to `size` bytes that this thread has freed no longer resident.

    It allocates them again, untouched, since only the owner of a page may drop it.
    """
    cdef void* pieces[MOST_PIECES]
    cdef size_t i, count = min(size // PIECE, <size_t>MOST_PIECES)
    with nogil:
        for i in range(count):
            pieces[i] = malloc(PIECE)
        for i in range(count):
            if pieces[i] != NULL:
                free_pages(pieces[i], PIECE)
