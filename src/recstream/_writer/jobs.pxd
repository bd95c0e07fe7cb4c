cimport cython

from recstream._core.block cimport Block
from recstream._pipeline.line cimport Account


cpdef enum:
    PLACE_COST = 2048  # the Python objects behind a place in the line


@cython.final
cdef class Encoded:
    cdef readonly Block block
    cdef readonly list notes  # for each record: its conversions, and then its file if it has any


@cython.final
cdef class Job(Account):
    cdef public object geometry
    cdef object heaps, binding
    cdef bint skip
    cdef object fn  # None for a record that `Schema.check` has passed
    cdef object given  # that record, or the item
    cdef dict changes  # an ordered set

    cdef encode(self, checked)
    cdef pack(self, record, source)
    cdef call(self, item)
