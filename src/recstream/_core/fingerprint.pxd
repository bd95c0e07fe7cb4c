cimport cython
from libc.stdint cimport uint32_t, uint64_t


@cython.final
cdef class Fingerprints:
    cdef object digest
    cdef list pending  # positions and fingerprints, alternating

    cdef int add(self, Py_ssize_t position, print_) except -1


cpdef uint32_t fingerprint(value, view) except? 0
cpdef uint32_t fold(uint64_t digest, uint64_t position, uint64_t print_) noexcept
