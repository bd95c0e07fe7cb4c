cimport cython
from libc.stdint cimport uint8_t


@cython.final
cdef class Block:
    # Records grow up from `data`. The offset at which each ends grows down from `ends`, so
    # that one allocation bounds both, however small the records are.
    cdef uint8_t* memory
    cdef uint8_t* data
    cdef Py_ssize_t* ends
    cdef readonly Py_ssize_t capacity  # bytes allocated
    cdef readonly Py_ssize_t size  # bytes of records
    cdef readonly Py_ssize_t count  # records
    cdef readonly Py_ssize_t views  # it must not be reset while there are any

    cdef inline uint8_t* tail(self) noexcept nogil:
        return self.data + self.size

    cdef inline bint has_room(self, Py_ssize_t size) noexcept nogil:
        return size <= <uint8_t*>(self.ends - self.count - 1) - self.tail()

    cdef inline void commit(self, Py_ssize_t size) noexcept nogil:
        self.size += size
        self.count += 1
        self.ends[-self.count] = self.size

    cpdef Py_ssize_t offset(self, Py_ssize_t index) except -1
