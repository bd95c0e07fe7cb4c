"""Reads a field's file, and raises an error if the file changes while it is read."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.time cimport time

from recstream._core.platform cimport (
    FileStatus, close_file, file_status, quickly_open, raise_system_error, read_at
)

import os

from recstream import _platform
from recstream._failures import BadValue
from recstream._images import formats, watching

cdef enum:
    MAX_FILE_SIZE = 0x7FFFFFFF
    SMALL_FILE = 1 << 20  # a file up to this size is read without first checking its signature
    COARSEST_CLOCK = 2  # the coarsest resolution of a file system's timestamps, in seconds


cdef bytes read_file(bytes path, Job job, bint is_image):
    """Returns the file's content. Raises `BadValue` or `OSError`."""
    cdef const char* name = path
    cdef int descriptor
    cdef FileStatus before = FileStatus(0, 0, 0, False, False), after = before
    cdef char* out
    cdef bint is_fresh, is_same
    with nogil:
        descriptor = opened(name)
        try:
            checked(file_status(descriptor, &before))
            # A change that closely follows another may leave the timestamp as it was.
            is_fresh = llabs(time(NULL) - before.seconds) <= COARSEST_CLOCK
            with gil:
                data = room_for(descriptor, &before, job, is_image)
                out = PyBytes_AS_STRING(data)
            is_same = checked(read_at(descriptor, out, before.size, 0)) == before.size
            if is_same and is_fresh:
                with gil:
                    is_same = watching.still_holds(descriptor, data, job)
            checked(file_status(descriptor, &after))
        finally:
            close_file(descriptor)
    if not is_same or before.size != after.size or (
        before.seconds != after.seconds or before.nanoseconds != after.nanoseconds
    ):
        raise BadValue(watching.CHANGED)
    return data


def read_range(bytes path not None, int64_t offset, Py_ssize_t size):
    """Reads `size` bytes at `offset`, or fewer at the end of the file.

    Returns the bytes, and the file's size and modification time as they were after the read.
    """
    cdef const char* name = path
    cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
    cdef char* out = PyBytes_AS_STRING(data)
    cdef FileStatus after = FileStatus(0, 0, 0, False, False)
    cdef int descriptor
    with nogil:
        descriptor = opened(name)
        try:
            size = checked(read_at(descriptor, out, size, offset))
            checked(file_status(descriptor, &after))
        finally:
            close_file(descriptor)
    return data[:size], (after.size, after.seconds, after.nanoseconds)


cdef int opened(const char* path) except -1 nogil:
    cdef int descriptor = quickly_open(path)
    if descriptor >= 0:
        return descriptor
    with gil:
        return _platform.open(os.fsdecode(path), os.O_RDONLY | _platform.O_NONBLOCK)


cdef bytes room_for(int descriptor, const FileStatus* status, Job job, bint is_image):
    if not status.is_regular:
        kind = "a folder" if status.is_folder else "a pipe or a device"
        wanted = "an image file" if is_image else "a file"
        raise BadValue(f"the path is {kind}; give {wanted}, or its bytes")
    if is_image and status.size > SMALL_FILE:
        formats.identify(os.read(descriptor, formats.PREFIX_SIZE))
    if status.size > MAX_FILE_SIZE:
        raise BadValue(f"the file has {status.size:,} bytes, over the limit of 2 GiB; split it up")
    job.hold(status.size)
    return PyBytes_FromStringAndSize(NULL, status.size)


cdef inline int64_t checked(int64_t outcome) except -1 nogil:
    if outcome < 0:
        with gil:
            raise_system_error(<int>-outcome)
    return outcome
