"""Stores millions of names in little memory, and looks them up."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import os

import numpy as np


@cython.final
cdef class Names:
    """A growing list of relative paths, packed so that millions cost little more than their text.

    Paths are the file system's own bytes, with "/" between components on every platform.
    """

    cdef char* letters
    cdef int64_t* ends
    cdef Py_ssize_t count, size, room_for_letters, room_for_ends

    def __dealloc__(self):
        PyMem_Free(self.letters)
        PyMem_Free(self.ends)

    cpdef add(self, bytes name):
        cdef Py_ssize_t end = self.size + len(name)
        self.letters = <char*>with_room(self.letters, &self.room_for_letters, end + 1)
        self.ends = <int64_t*>with_room(self.ends, &self.room_for_ends, 8 * (self.count + 1))
        memcpy(self.letters + self.size, <const char*>name, len(name))
        self.ends[self.count] = self.size = end
        self.count += 1

    def extend(self, bytes folder, names):
        for name in names:
            self.add(folder + name)

    def append(self, name):
        self.add(os.fsencode(name))

    def __len__(self):
        return self.count

    def __getitem__(self, Py_ssize_t index):
        if not 0 <= index < self.count:
            raise IndexError(index)
        cdef int64_t start = self.ends[index - 1] if index else 0
        return PyBytes_FromStringAndSize(self.letters + start, self.ends[index] - start)

    def __iter__(self):
        return map(self.__getitem__, range(self.count))

    def text(self, index):
        return os.fsdecode(self[index])


cdef void* with_room(void* memory, Py_ssize_t* room, Py_ssize_t size) except NULL:
    if size <= room[0]:
        return memory
    size += size // 8 + 64
    if (memory := PyMem_Realloc(memory, size)) == NULL:
        raise MemoryError
    room[0] = size
    return memory


@cython.final
cdef class Index:
    """Finds names by `key(name)`, or by the name itself. It needs a tenth of a dict's memory."""

    cdef object names, key
    cdef const int64_t[::1] hashes, order

    def __init__(self, names, key=None):
        self.names, self.key = names, key
        hashes = np.fromiter(map(hash, names if key is None else map(key, names)), np.int64)
        order = np.argsort(hashes, kind="stable").astype(np.int64, copy=False)
        self.hashes, self.order = hashes[order], order

    def find(self, key):
        """Returns the indexes of the names that have this key, in ascending order."""
        cdef int64_t wanted = hash(key)
        cdef Py_ssize_t at = 0, middle, end = self.hashes.shape[0]
        while at < end:
            middle = (at + end) // 2
            if self.hashes[middle] < wanted:
                at = middle + 1
            else:
                end = middle
        cdef list found = []
        while at < self.hashes.shape[0] and self.hashes[at] == wanted:
            name = self.names[self.order[at]]
            if (name if self.key is None else self.key(name)) == key:
                found.append(self.order[at])
            at += 1
        return found

    def doubled(self):
        """Returns the indexes of the names whose key may also belong to a later name."""
        return [
            self.order[at - 1]
            for at in range(1, self.hashes.shape[0])
            if self.hashes[at - 1] == self.hashes[at]
        ]
