"""Memory that goes back to the system when it is freed.

glibc gives each thread a heap, and lets each keep up to 64 MB that has been freed. Over many
workers that is more than the whole budget. `malloc_trim` does not reach the top of those heaps,
and `mallopt` would slow the caller's own allocations for good.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap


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
    #ifdef MADV_HUGEPAGE
    #define prefer_huge_pages(memory, size) madvise(memory, size, MADV_HUGEPAGE)
    #else
    #define prefer_huge_pages(memory, size)
    #endif
    typedef void *volatile Piece; /* so that the compiler cannot drop an unused allocation */
    """
    ctypedef void* Piece
    void drop_pages(void* memory, size_t size)
    void prefer_huge_pages(void* memory, size_t size)


cdef enum:
    PIECE = 512 * 1024
    MOST_PIECES = 256
    HUGE_PAGE = 2 * 1024 * 1024


cdef inline size_t whole_huge_pages(size_t size) noexcept nogil:
    return (size + HUGE_PAGE - 1) // HUGE_PAGE * HUGE_PAGE


cdef void* map_pages(size_t size) noexcept nogil:
    """Memory outside any heap, or NULL. Huge pages make direct writes of it a fifth faster."""
    cdef size_t span = whole_huge_pages(size)
    cdef char* mapped = <char*>mmap(
        NULL, span + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0
    )
    if mapped == MAP_FAILED:
        return NULL
    cdef size_t lead = whole_huge_pages(<uintptr_t>mapped) - <uintptr_t>mapped
    if lead:
        munmap(mapped, lead)
    munmap(mapped + lead + span, HUGE_PAGE - lead)
    prefer_huge_pages(mapped + lead, size)
    return mapped + lead


cdef void unmap_pages(void* memory, size_t size) noexcept nogil:
    munmap(memory, whole_huge_pages(size))


@cython.final
cdef class Pages:
    """A buffer outside any heap, which starts on a page."""

    cdef void* memory
    cdef Py_ssize_t size

    def __cinit__(self, Py_ssize_t size):
        if size <= 0:
            raise ValueError("a buffer needs a size")
        self.memory, self.size = map_pages(size), size
        if self.memory == NULL:
            raise MemoryError(f"no memory for a buffer of {size} bytes")

    def __dealloc__(self):
        if self.memory != NULL:
            unmap_pages(self.memory, self.size)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.memory, self.size, False, flags)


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
                drop_pages(pieces[i], PIECE)
                free(pieces[i])


def retain(size_t size):
    """Lets heaps keep twice `size` for their next allocations, and so spares those page faults.

    glibc learns that from the largest piece that has been freed, as when any array is.
    """
    cdef Piece piece = malloc(size)
    free(piece)
