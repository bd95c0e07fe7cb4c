"""Reads HDF5's variable-length items from global heap collections, which are untrusted.

A collection consists of "GCOL", a version, its size, and then objects. An object consists of its
number, its size and its bytes, padded to a multiple of 8. The only way to find an object is to walk
the collection from its start.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memchr, memcmp, memcpy

from recstream._core.opened cimport Opened

import numpy as np

from recstream._core.opened import Declined

cnp.import_array()


cdef enum:
    HEAD = 16  # the header size of both a collection and an object
    REFERENCE = 16
    WINDOW = 68 * 1024
    LARGE_OBJECT = 8 * 1024  # an object this large is faster to skip than to read
    # If the references claim more bytes than this in total, their sizes are verified against the
    # heap objects before anything is allocated.
    MOST_ON_TRUST = 4 * 1024 * 1024


ctypedef struct Wanted:
    int64_t collection, number, size
    Py_ssize_t position  # its index among the references
    char* out  # NULL to verify the object without copying it


ctypedef struct Window:
    char* data
    int64_t start, stop


class TooLarge(Exception):
    """The requested rows hold too many bytes. The caller must read fewer rows at a time."""


@cython.final
cdef class Items:
    """Resolves a dataset's heap references to items. Their addresses are relative to `base`."""

    def __init__(self, base, unit, dtype=None, ends_at_nul=False, decodes=False):
        if not 0 < unit <= 1024 or (dtype is not None and dtype.itemsize != unit):
            raise ValueError("the unit is the size of an element")
        self.base, self.unit, self.dtype = base, unit, dtype
        self.ends_at_nul, self.decodes = ends_at_nul, decodes

    cdef list read(
        self, Opened file, const char* references, Py_ssize_t count, Py_ssize_t in_row, int64_t most
    ):
        """Returns an item for each reference.

        Raises `TooLarge` if there is more than one row and the items exceed `most` bytes.
        """
        cdef Wanted* wanted = <Wanted*>malloc(count * sizeof(Wanted) + WINDOW)
        if wanted == NULL:
            raise MemoryError
        cdef Window window = Window(<char*>(wanted + count), 0, 0)
        cdef list items = [None] * count
        cdef Py_ssize_t i
        cdef int64_t total
        try:
            total = parse(references, count, in_row, self.base, self.unit, file.size, wanted)
            if total > most and count > in_row:
                raise TooLarge
            if total > MOST_ON_TRUST:
                with nogil:
                    fetch(file, wanted, count, &window)
            for i in range(count):
                if self.dtype is None:
                    item = PyBytes_FromStringAndSize(NULL, wanted[i].size)
                    wanted[i].out = PyBytes_AS_STRING(item)
                else:
                    item = np.empty(wanted[i].size // self.unit, self.dtype)
                    wanted[i].out = <char*>cnp.PyArray_DATA(item)
                items[wanted[i].position] = item
            with nogil:
                fetch(file, wanted, count, &window)
        finally:
            free(wanted)
        return [self.text(item) for item in items] if self.ends_at_nul or self.decodes else items

    cdef object text(self, bytes item):
        cdef const char* start = PyBytes_AS_STRING(item)
        cdef const char* end = <const char*>memchr(start, 0, len(item))
        if self.ends_at_nul and end != NULL:
            item = item[:end - start]
        try:
            return item.decode("utf-8") if self.decodes else item
        except UnicodeDecodeError:
            raise Declined from None


cdef int64_t parse(
    const char* references, Py_ssize_t count, Py_ssize_t in_row, int64_t base, int64_t unit,
    int64_t file_size, Wanted* wanted
) except -1:
    """Fills `wanted`, sorted by position in the file, and returns the total size of the items."""
    cdef uint32_t length, number
    cdef uint64_t address
    cdef int64_t total = 0, row_total = 0
    cdef bint ordered = True
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&length, references + i * REFERENCE, 4)
        memcpy(&address, references + i * REFERENCE + 4, 8)
        memcpy(&number, references + i * REFERENCE + 12, 4)
        row_total = length * unit + (row_total if i % in_row else 0)
        if row_total > file_size or address > <uint64_t>file_size or (length and not address):
            raise Declined
        wanted[i] = Wanted(base + <int64_t>address if length else 0, number, length * unit, i, NULL)
        total = min(total + length * unit, 1LL << 62)
        ordered = ordered and (i == 0 or compare(&wanted[i - 1], &wanted[i]) <= 0)
    if not ordered:
        qsort(wanted, count, sizeof(Wanted), compare)
    return total


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Wanted* a = <const Wanted*>first
    cdef const Wanted* b = <const Wanted*>second
    if a.collection != b.collection:
        return -1 if a.collection < b.collection else 1
    return (a.number > b.number) - (a.number < b.number)


cdef int fetch(Opened file, const Wanted* wanted, Py_ssize_t count, Window* window) except -1 nogil:
    cdef Py_ssize_t first = 0, i
    for i in range(1, count + 1):
        if i == count or wanted[i].collection != wanted[first].collection:
            if wanted[first].size:
                walk(file, wanted + first, i - first, window)
            first = i
    return 0


cdef int walk(Opened file, const Wanted* wanted, Py_ssize_t count, Window* window) except -1 nogil:
    """Reads the wanted objects of one collection. Raises `Declined` if objects are out of order."""
    cdef int64_t at = wanted.collection, last = wanted[count - 1].number, previous = 0
    cdef const char* head = head_at(file, window, at, ahead(last, wanted.size))
    cdef uint64_t size
    cdef uint16_t number
    memcpy(&size, head + 8, 8)
    if memcmp(head, b"GCOL\1", 5) or size > <uint64_t>(file.size - at):
        raise Declined
    cdef int64_t end = at + <int64_t>size
    cdef const Wanted* stop = wanted + count
    at, size = at + HEAD, wanted.size
    while wanted < stop:
        if end - at < HEAD:
            raise Declined
        if window.start <= at <= window.stop - HEAD:
            head = window.data + (at - window.start)
        else:
            head = head_at(file, window, at, ahead(last - previous, size))
        memcpy(&number, head, 2)
        memcpy(&size, head + 8, 8)
        if number <= previous or number > wanted.number or size > <uint64_t>(end - at - HEAD):
            raise Declined
        while wanted < stop and wanted.number == number:
            if <uint64_t>wanted.size != size:
                raise Declined
            if wanted.out != NULL:
                copy(file, window, at + HEAD, wanted.size, wanted.out)
            wanted += 1
        at, previous = at + HEAD + <int64_t>((size + 7) & ~7ULL), number
    return 0


cdef inline int64_t ahead(int64_t objects, int64_t size) noexcept nogil:
    """Returns how many bytes to read for that many more objects of about `size` bytes each."""
    if size >= LARGE_OBJECT:
        return 2 * HEAD
    return min(max(objects, 1) * (size + size // 4 + 2 * HEAD) + 1024, <int64_t>WINDOW)


cdef const char* head_at(Opened file, Window* window, int64_t at, int64_t size) except NULL nogil:
    """Refills the window from offset `at`, and returns a pointer to its start."""
    size = max(min(size, file.size - at), <int64_t>HEAD)
    file.read_into(window.data, size, at)
    window.start, window.stop = at, at + size
    return window.data


cdef int copy(Opened file, Window* window, int64_t at, int64_t size, char* out) except -1 nogil:
    """Copies `size` bytes from offset `at`, which must be inside the window or at its end."""
    cdef int64_t held = min(size, window.stop - at)
    memcpy(out, window.data + (at - window.start), held)
    if held < size:
        file.read_into(out + held, size - held, at + held)
    return 0
