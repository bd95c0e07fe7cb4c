from libc.string cimport memmove


# From how many bytes on a copy or a checksum lets go of the GIL. Fewer take a few microseconds,
# and getting it back from a busy caller can take milliseconds.
cdef enum:
    LARGE_IN_THE_POOL = 8 * 1024  # a worker keeps no caller waiting, and there may be many
    LARGE_RECORD = 64 * 1024
    LARGE_FOR_THE_DISK = 256 * 1024  # which would stand idle meanwhile


cdef inline void copy_bytes(
    void* out, const void* source, Py_ssize_t size, Py_ssize_t large
) noexcept:
    if size >= large:
        with nogil:
            memmove(out, source, size)
    elif size:
        memmove(out, source, size)
