from libc.string cimport memmove


# The sizes from which a copy or a checksum releases the GIL. Smaller ones take a few microseconds,
# whereas reacquiring the GIL from a busy caller can take milliseconds.
cdef enum:
    LARGE_IN_THE_POOL = 8 * 1024  # a worker delays no caller, and there may be many workers
    LARGE_RECORD = 64 * 1024
    LARGE_FOR_THE_DISK = 256 * 1024  # the disk is idle while its thread waits for the GIL


cdef inline void copy_bytes(
    void* out, const void* source, Py_ssize_t size, Py_ssize_t large
) noexcept:
    if size >= large:
        with nogil:
            memmove(out, source, size)
    elif size:
        memmove(out, source, size)
