"""A cheap checksum of an input that is not yet encoded. It is the same in every run of a program.

It reads only the parts of an input that are sure to repeat, and only a small sample of those.
Journals store the result, so any change to the algorithm needs a new format version.
"""

cimport cython
cimport numpy as cnp
from cpython.unicode cimport PyUnicode_AsEncodedString
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from recstream._core.crc cimport extend

from os import sep

import numpy as np

cnp.import_array()

cdef enum:
    MOST_BYTES = 4096
    MOST_PARTS = 32  # the number of elements read from one container
    MOST_VALUES = 128
    MOST_KEYS = 1024  # a dict with more keys is not sorted
    DEEPEST = 4

cdef bint HAS_OTHER_SEPARATOR = sep != "/"
cdef tuple INTEGERS = (int, np.integer)
cdef tuple FLOATS = (float, np.floating)


cpdef uint32_t fingerprint(value, view) except? 0:
    """Returns the fingerprint of `value`, or 0 if reading the value raises an exception.

    For an object of any other type than those handled here, `view(value)` returns its text if it is
    a path, and otherwise its parts.
    """
    cdef Digest digest = Digest.__new__(Digest)
    try:
        digest.add(value, DEEPEST, view)
    except Exception:  # the code that encodes the value will report the problem
        return 0
    return digest.crc


cpdef uint32_t fold(uint64_t digest, uint64_t position, uint64_t print_) noexcept:
    """Returns `digest` updated with the fingerprint of one more input."""
    cdef uint64_t[3] numbers = [digest, position, print_]
    return extend(0, <const uint8_t*>numbers, sizeof(numbers))


@cython.final
cdef class Fingerprints:
    """A running digest. The caller adds fingerprints, and the I/O thread folds them in later."""

    def __init__(self, digest):
        """`digest` covers the earlier inputs. If it is None, no digest is kept."""
        self.digest, self.pending = digest, []

    cdef int add(self, Py_ssize_t position, print_) except -1:
        self.pending.append(position)
        self.pending.append(print_)
        return 0

    def fold_before(self, Py_ssize_t position):
        """Returns the digest of all inputs before `position`, which must never decrease."""
        cdef Py_ssize_t at = 0
        cdef uint32_t digest = self.digest or 0
        while at < len(self.pending) and <Py_ssize_t>self.pending[at] < position:
            digest = fold(digest, self.pending[at], self.pending[at + 1])
            at += 2
        del self.pending[:at]
        if self.digest is not None:
            self.digest = digest
        return self.digest


@cython.final
cdef class Digest:
    """A CRC over one number for each value: the value, its checksum, or its count of parts."""

    cdef uint32_t crc
    cdef int count

    cdef void put(self, uint64_t number) noexcept:
        self.crc = extend(self.crc, <const uint8_t*>&number, 8)
        self.count += 1

    cdef int add(self, value, int depth, view) except -1:
        if self.count == MOST_VALUES:
            return 0
        if isinstance(value, str):
            self.put(of_text(value))
        elif isinstance(value, dict) and len(value) <= MOST_KEYS:  # other mappings may load values
            self.add_items(value, depth, view)
        elif isinstance(value, (bytes, bytearray)):
            self.put(of_middle(value, len(value), 1))
        elif is_numbers(value):
            self.put(of_array(value))
        elif isinstance(value, INTEGERS):
            self.put(int(value) & 0xFFFFFFFFFFFFFFFF)
        elif isinstance(value, FLOATS):
            self.put(of_bytes(float(value).hex().encode()))
        elif isinstance(value, (list, tuple)):
            self.add_parts(value[:MOST_PARTS] if depth else (), depth, view)
        elif isinstance(seen := view(value), str):
            self.put(of_text(seen))
        else:
            self.add_parts(seen[:MOST_PARTS] if depth else (), depth, view)
        return 0

    cdef int add_items(self, mapping, int depth, view) except -1:
        cdef list parts = sorted(mapping) if depth else []
        cdef Py_ssize_t i
        if len(parts) > MOST_PARTS:
            del parts[MOST_PARTS:]
        for i in range(len(parts)):
            parts[i] = mapping[parts[i]]
        return self.add_parts(parts, depth, view)

    cdef int add_parts(self, parts, int depth, view) except -1:
        self.put(len(parts))
        for part in parts:
            self.add(part, depth - 1, view)
        return 0


cdef bint is_numbers(value) except -1:
    if not cnp.PyArray_Check(value) or cnp.PyArray_ITEMSIZE(value) > 8:
        return False
    return cnp.PyArray_ISBOOL(value) or cnp.PyArray_ISINTEGER(value) or cnp.PyArray_ISFLOAT(value)


cdef uint32_t of_bytes(bytes data, uint32_t crc=0) noexcept:
    return extend(crc, data, len(data))


cdef uint32_t of_text(text) except? 0:
    """Checksums only a path's last two components, since a resumed job may use another mount."""
    if type(text) is not str or len(text) > MOST_BYTES or HAS_OTHER_SEPARATOR:
        text = text[max(0, len(text) - MOST_BYTES):].replace(sep, "/")
    cdef bytes encoded = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass")
    cdef const uint8_t* data = encoded
    cdef Py_ssize_t start = len(encoded), slashes = 0
    while start and (slashes := slashes + (data[start - 1] == c"/")) < 2:
        start -= 1
    return extend(0, data + start, len(encoded) - start)


cdef uint32_t of_middle(const uint8_t* data, Py_ssize_t count, Py_ssize_t itemsize) noexcept:
    cdef Py_ssize_t taken = min(count, MOST_BYTES // itemsize)
    return extend(<uint32_t>count, data + (count - taken) // 2 * itemsize, taken * itemsize)


cdef uint32_t of_array(array) except? 0:
    """Checksums the middle of an array. The result does not depend on the array's strides."""
    cdef Py_ssize_t count = cnp.PyArray_SIZE(array), itemsize = cnp.PyArray_ITEMSIZE(array)
    if cnp.PyArray_IS_C_CONTIGUOUS(array):
        return of_middle(<const uint8_t*>cnp.PyArray_DATA(array), count, itemsize)
    cdef Py_ssize_t taken = min(count, MOST_BYTES // itemsize), start = (count - taken) // 2
    return of_bytes(np.asarray(array).flat[start:start + taken].tobytes(), <uint32_t>count)
