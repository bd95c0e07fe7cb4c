cimport cython

from recstream._pipeline.waiters cimport Waiters


@cython.final
cdef class Pool:
    cdef readonly Py_ssize_t size
    cdef readonly list threads
    cdef readonly set serving  # the identifiers of the threads that are still running
    cdef readonly double busy_seconds
    cdef list calls
    cdef Waiters idle
    cdef Py_ssize_t started, running
    cdef bint stopped

    cpdef submit(self, call, bint urgent=*)
    cdef run_next(self)
