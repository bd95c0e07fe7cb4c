"""Memory that goes back to the system when it is freed.

glibc gives each thread a heap, and lets each keep up to 64 MB that has been freed. Over many
workers that is more than the whole budget. `malloc_trim` does not reach the top of those heaps,
and `mallopt` would slow the caller's own allocations for good.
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


@cython.final
cdef class Heaps:
    """Keeps what the workers' heaps hold on to between jobs within an allowance.

    It takes each heap to be as large as its largest job since it was last trimmed. Trimming costs
    the next job its page faults, so it happens only over the allowance. The GIL guards the fields.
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


cdef void retain(size_t size) noexcept:
    """Lets heaps keep twice `size` for their next allocations, and so spares those page faults.

    glibc learns that from the largest piece that has been freed, as when any array is.
    """
    cdef Piece piece = malloc(size)
    free(piece)
