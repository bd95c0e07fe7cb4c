cimport cython


@cython.final
cdef class Heaps:
    cdef Py_ssize_t allowance, block_size, total
    cdef dict sizes  # by thread

    cdef int after_job(self, Py_ssize_t peak) except -1
