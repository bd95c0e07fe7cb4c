"""Finds and checks TFRecord frames in untrusted bytes."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from recstream._core.frame cimport FRAME_HEAD, FRAME_OVERHEAD, length_in, masked_crc

import numpy as np

HEAD_SIZE = FRAME_HEAD
OVERHEAD = FRAME_OVERHEAD

# No file is this long, and offsets up to twice this value cannot overflow.
cdef uint64_t LONGEST = 2**61


def stated_length(bytes data not None, Py_ssize_t start=0):
    """Returns the length in the header at `start`, or None if that is truncated or fails its CRC.
    """
    cdef const uint8_t* frame = pointer(data, start)
    if len(data) - start < FRAME_HEAD or not is_head(frame):
        return None
    return length_in(frame)


def sound_frames(bytes data not None, Py_ssize_t start, Py_ssize_t most):
    """Counts up to `most` complete, valid frames from `start`. Returns the count and their end."""
    cdef const uint8_t* frame = pointer(data, start)
    cdef Py_ssize_t count = 0, left = len(data) - start
    cdef uint64_t length
    with nogil:
        while count < most and left >= FRAME_OVERHEAD and is_head(frame):
            length = length_in(frame)
            if length > <uint64_t>(left - FRAME_OVERHEAD):
                break
            if not is_checked(frame + FRAME_HEAD, length):
                break
            frame += FRAME_OVERHEAD + length
            left -= FRAME_OVERHEAD + length
            count += 1
    return count, len(data) - left


def find_head(bytes data not None, Py_ssize_t start, uint64_t longest):
    """Returns the offset of the next valid header that states at most `longest` bytes, or None."""
    cdef const uint8_t* first = pointer(data, start)
    cdef Py_ssize_t skip = 0, places = len(data) - start - FRAME_HEAD + 1
    with nogil:
        while skip < places and not (length_in(first + skip) <= longest and is_head(first + skip)):
            skip += 1
    return start + skip if skip < places else None


def frame_edges(bytes data not None, Py_ssize_t start, Py_ssize_t most):
    """Returns `start` and the end offsets of up to `most` frames, reading only their headers.

    The last offset may be past the end of `data`.
    """
    cdef const uint8_t* base = pointer(data, start) - start
    cdef Py_ssize_t count = 0, size = len(data)
    most = max(0, min(most, (size - start) // FRAME_OVERHEAD + 1))
    result = np.empty(most + 1, np.int64)
    cdef int64_t[::1] edges = result
    edges[0] = start
    with nogil:
        while count < most and size - start >= FRAME_HEAD and is_head(base + start):
            if length_in(base + start) > LONGEST:
                break
            start += FRAME_OVERHEAD + length_in(base + start)
            count += 1
            edges[count] = start
    return result[:count + 1]


def payloads(bytes data not None, Py_ssize_t start, Py_ssize_t stop):
    """Returns the payloads of the frames in `data[start:stop]`, which `sound_frames` has checked.
    """
    cdef list found = []
    cdef Py_ssize_t length
    while start < stop:
        length = payload_length(data, start)
        found.append(
            PyBytes_FromStringAndSize(PyBytes_AS_STRING(data) + start + FRAME_HEAD, length)
        )
        start += FRAME_OVERHEAD + length
    return found


cdef Py_ssize_t payload_length(bytes data, Py_ssize_t start) except -1:
    cdef const uint8_t* frame = pointer(data, start)
    cdef Py_ssize_t room = len(data) - start - FRAME_OVERHEAD
    if room < 0 or length_in(frame) > <uint64_t>room:
        raise ValueError(f"no complete frame starts at {start}")
    return length_in(frame)


cdef inline const uint8_t* pointer(bytes data, Py_ssize_t start) except NULL:
    if not 0 <= start <= len(data):
        raise ValueError(f"{start} is outside {len(data)} bytes")
    return <const uint8_t*>PyBytes_AS_STRING(data) + start


cdef inline bint is_head(const uint8_t* frame) noexcept nogil:
    return is_checked(frame, 8)


cdef inline bint is_checked(const uint8_t* data, size_t size) noexcept nogil:
    """Whether those bytes are followed by their masked CRC."""
    cdef uint32_t stored
    memcpy(&stored, data + size, 4)
    return stored == masked_crc(data, size)
