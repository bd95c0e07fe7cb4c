"""Memory that is returned to the operating system when it is freed.

glibc gives each thread a heap, and lets each heap keep up to 64 MB of freed memory. With many
workers, that exceeds the whole memory budget. `malloc_trim` does not release the top of those
heaps, and `mallopt` would permanently slow down the caller's own allocations.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdlib cimport free, malloc

from recstream._core.platform cimport drop_pages, map_pages, unmap_pages


cdef extern from * nogil:
    """
    typedef void *volatile Piece; /* so that the compiler cannot drop an unused allocation */
    """
    ctypedef void* Piece


cdef enum:
    PIECE = 512 * 1024
    MOST_PIECES = 256


@cython.final
cdef class Pages:
    """A page-aligned buffer that is mapped outside any heap."""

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


@cython.final
cdef class Heaps:
    """Limits the freed memory that the workers' heaps retain between jobs to `allowance` bytes.

    Each heap is assumed to be as large as its largest job since it was last trimmed. Trimming
    causes page faults in the next job, so a heap is trimmed only when the total exceeds the
    allowance. The GIL guards the fields.
    """

    def __init__(self, allowance, block_size):
        self.allowance, self.block_size, self.sizes = min(allowance, 2**62), block_size, {}

    cdef int after_job(self, Py_ssize_t peak) except -1:
        thread = <object>PyThread_get_thread_ident()
        cdef Py_ssize_t before = self.sizes.get(thread, 0)
        if peak <= before:
            return 0
        if not self.sizes:
            retain(self.block_size)
        cdef bint fits = self.total + peak - before <= self.allowance
        self.total += (peak if fits else 0) - before
        self.sizes[thread] = peak if fits else 0
        if not fits:
            trim(peak)
        return 0


cdef void trim(size_t size) noexcept:
    """Returns up to `size` bytes that this thread has freed to the operating system.

    Only the owner of a page may drop it, so the memory is first allocated again, but not touched.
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


cdef void retain(size_t size) noexcept:
    """Lets heaps keep up to twice `size` for reuse, which avoids page faults.

    glibc derives that threshold from the largest allocation that has been freed. Freeing an array
    of this size would have the same effect.
    """
    cdef Piece piece = malloc(size)
    free(piece)
