cimport cython

from recstream._core.block cimport Block
from recstream._core.encoder cimport Encoder
from recstream._core.heap cimport Heaps
from recstream._fields.steps cimport Steps
from recstream._images.job cimport Job
from recstream._pipeline.line cimport Line, Place


cpdef enum:
    PLACE_COST = 2048  # the size of the Python objects behind a place in the line


@cython.final
@cython.no_gc
cdef class Encoded:
    cdef readonly Block block
    cdef readonly tuple notes  # for each record, a `Note` if it was converted, and else None


@cython.final
cdef class PoolJob(Job):
    cdef Line line
    cdef Place place
    # Bytes that are charged to the budget but not in use. They are kept until the work ends.
    # Otherwise one step's result would be outside the budget while the next step waited for memory.
    cdef Py_ssize_t credit
    cdef Heaps heaps
    cdef object binding
    # These come from `binding`. `call` sets them, since the first result of `fn` may decide the
    # schema.
    cdef Steps steps
    cdef Encoder encoder

    cdef bint skip
    cdef object fn  # None for a record that `Schema.check` has passed
    cdef object given  # the checked record, or the item for `fn`
    cdef tuple changes

    cdef encode(self, dict checked)
    cdef pack(self, record, dict checked)
    cdef call(self, item)
