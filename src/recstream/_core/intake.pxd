cimport cython
from libc.stdint cimport uint8_t

from recstream._core.block cimport Block
from recstream._core.encoder cimport Encoder
from recstream._core.values cimport Value


cdef struct Stack:
    const uint8_t* data
    Py_ssize_t stride
    Py_ssize_t count  # the number of elements in a row
    const Value* values  # replaces the three members above if rows differ in size


@cython.final
cdef class Rows:
    cdef Encoder encoder
    cdef tuple columns
    cdef Py_ssize_t count, width
    cdef Stack* stacks  # one for each column; set if the column is read in place
    cdef bint in_place  # whether all columns are read in place
    cdef bint is_even  # whether all columns are arrays
    cdef Py_ssize_t nbytes  # the total size of the columns that are read in place

    cdef inline void point(self, Value* row, Py_ssize_t column, Py_ssize_t index) noexcept nogil
    cdef Py_ssize_t append_to(self, Block block, Value* row, Py_ssize_t start) noexcept nogil
    cdef int gather(self, Value* row, Py_ssize_t index) except -1


cdef class Intake:
    cdef public Encoder encoder  # None sends every record to `add_slowly`
    cdef public Block block
    cdef public object turn
    cdef readonly Py_ssize_t packed  # records appended to blocks here
    cdef readonly bint threaded  # whether more than one thread has submitted inputs
    cdef long caller

    @cython.final
    cdef inline void note_thread(self) noexcept

    @cython.final
    cdef inline int take(self, record) except -1

    cdef add_slowly(self, record)
    cdef take_any(self, record)
    cdef int put(self, Encoder encoder, Value* row) except -1
    cdef Py_ssize_t fill_block(self, Rows rows, Value* row, Py_ssize_t start) except -1
