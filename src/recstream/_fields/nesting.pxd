cimport cython


@cython.final
cdef class Nest:
    cdef readonly dict members
    cdef readonly list leaves
    cdef readonly bint has_steps
    cdef readonly list sequences
    cdef object places
    cdef str key
    cdef bint is_flat
    cdef tuple names, targets  # one per member; a leaf's target is its index in the record
    cdef list numbers  # the index in the record of each leaf
    cdef dict attributes  # a cache of attribute names, by type
    cdef object own_type  # the last type whose attributes matched the members

    cdef list values_of(self, record)
    cdef bint collect(self, given, list values, bint is_step) except -1
    cdef bint collect_steps(self, steps, list values) except -1
    cdef bint is_own_type(self, kind) except -1
    cdef attributes_of(self, kind)
    cpdef dict flatten(self, record)
    cdef dict opened(self, value)
    cdef int spread(self, dict given, dict flat) except -1
    cdef int take(self, value, dict flat) except -1
    cdef int take_steps(self, steps, dict flat) except -1
    cdef int check_lengths(self, dict flat) except -1
