cimport cython


@cython.final
cdef class Nest:
    cdef readonly dict members
    cdef readonly list leaves
    cdef readonly bint has_steps
    cdef readonly list sequences
    cdef str key
    cdef bint is_flat
    cdef dict attributes

    cpdef dict flatten(self, record)
    cdef dict opened(self, value)
    cdef int spread(self, dict given, dict flat) except -1
    cdef int take(self, value, dict flat) except -1
    cdef int take_steps(self, steps, dict flat) except -1
    cdef int check_lengths(self, dict flat) except -1
