cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Opened:
    cdef object source  # a `PinnedFile`
    cdef object file  # the source's `OpenFile`, used if there is no descriptor
    cdef const char* path  # owned by the creator; NULL for a URL, and after an attempt to open it
    cdef int descriptor  # -1 before the first read, and after `close`
    cdef int64_t size, changed  # the size and modification time that identify the pinned file
    cdef bint confirmed  # whether the identity has been confirmed at least once

    @staticmethod
    cdef Opened of(object source, bytes path)
    cdef bint start(self) noexcept nogil
    cdef int read_into(self, char* out, int64_t size, int64_t offset) except -1 nogil
    cdef int copy_into(self, char* out, int64_t size, int64_t offset) except -1
    cdef bytes read(self, int64_t size, int64_t offset)
    cdef int confirm(self) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef int close(self) except -1
