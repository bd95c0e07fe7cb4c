cimport cython

from recstream._core.feature cimport Cursor, Feature
from recstream._core.shaper cimport Shaper


@cython.final
cdef class Key:
    cdef bytes stored
    cdef str text
    cdef Shaper shaper  # None if no column has this key
    cdef bint skipped  # if true, its value is not parsed


@cython.final
cdef class ExampleDecoder:
    cdef dict shapers  # by key
    cdef bint strict, skips
    cdef object wanted
    cdef Feature feature
    cdef list keys  # a cache of the last key seen at each position, since records usually agree

    cdef dict decode(self, Cursor message)
    cdef int parse(self, Cursor message, dict context, dict lists) except -1
    cdef Key key_of(self, Cursor entry, Py_ssize_t place)
    cdef Key key_at(self, const char* data, Py_ssize_t size, Py_ssize_t place)
    cdef Shaper shaper(self, Key key, bint sequence)
    cdef int load(self, Cursor entry) except -1
    cdef object value_of(self, Cursor entry, Shaper shaper)
    cdef list steps_of(self, Cursor entry, Shaper shaper)
    cdef object shaped(self, Shaper shaper)
