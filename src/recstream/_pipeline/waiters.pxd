cimport cython


cdef enum:
    FOR_EVER = -1


@cython.final
cdef class Waiters:
    cdef list locks  # one for each waiting thread, which is blocked on acquiring it
    cdef size_t wakings

    cdef int wait(self, size_t wakings, double timeout) except -1
    cdef int wake_one(self) except -1
    cdef int wake_all(self) except -1
