"""The HDF5 filters that none of recstream's dependencies can undo. Their input is untrusted."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


def lzf_decompressed(bytes data not None, Py_ssize_t size):
    """Decompresses LZF data. Returns None unless it is valid and yields exactly `size` bytes."""
    if not 0 <= size <= 88 * len(data):  # 88 is LZF's best compression ratio
        return None
    cdef bytes result = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(result)
    cdef const uint8_t* stored = data
    cdef Py_ssize_t stored_size = len(data)
    cdef bint sound
    with nogil:
        sound = expand(stored, stored_size, out, size)
    return result if sound else None


cdef bint expand(const uint8_t* data, Py_ssize_t end, uint8_t* out, Py_ssize_t size) noexcept nogil:
    """A control byte under 32 starts literal bytes. Any other starts a length and a distance."""
    cdef Py_ssize_t at = 0, done = 0, control, length, distance, i
    while at < end:
        control = data[at]
        at += 1
        if control < 32:
            length = control + 1
            if length > end - at or length > size - done:
                return False
            if end - at >= 32 and size - done >= 32:  # a copy of constant size is faster
                memcpy(out + done, data + at, 32)
            else:
                memcpy(out + done, data + at, length)
            at += length
        else:
            length = (control >> 5) + 2
            if end - at < (2 if length == 9 else 1):
                return False
            if length == 9:
                length += data[at]
                at += 1
            distance = ((control & 31) << 8) + data[at] + 1
            at += 1
            if distance > done or length > size - done:
                return False
            if length <= 16 <= distance and size - done >= 16:
                memcpy(out + done, out + done - distance, 16)
            elif length <= distance:
                memcpy(out + done, out + done - distance, length)
            else:
                for i in range(done, done + length):
                    out[i] = out[i - distance]
        done += length
    return done == size


def fletcher32(bytes data not None, Py_ssize_t size):
    """Returns HDF5's Fletcher-32 checksum of the first `size` bytes.

    HDF5 sums big-endian words, and a sum is 0 only if all the words are 0.
    """
    if not 0 <= size <= len(data):
        raise ValueError(f"{size} is outside {len(data)} bytes")
    cdef const uint8_t* words = data
    cdef uint64_t low = 0, high = 0
    cdef Py_ssize_t i, start = 0, stop
    with nogil:
        while start < size // 2:
            stop = min(start + 2**20, size // 2)
            for i in range(start, stop):
                low += words[2 * i] << 8 | words[2 * i + 1]
                high += low
            low, high, start = folded(low), folded(high), stop
        if size % 2:
            low += words[size - 1] << 8
            high += low
    return folded(high) << 16 | folded(low)


cdef inline uint64_t folded(uint64_t total) noexcept nogil:
    return (total - 1) % 65535 + 1 if total else 0
