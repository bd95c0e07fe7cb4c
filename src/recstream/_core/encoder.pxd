from libc.stdint cimport uint8_t

from recstream._core.block cimport Block
from recstream._core.values cimport Value, Values


cdef class Encoder:
    cdef tuple slots
    cdef object conform
    cdef bint nested  # whether every record needs `conform`
    cdef Values spare  # the row that the next record borrows; None while it is out

    cdef Py_ssize_t largest  # size of a record
    cdef str too_large  # the refusal of a larger one, with a place for its size

    # A format provides these two. `emit` writes exactly the bytes that `size_of` has found. It
    # returns False, still within those bytes, if another thread changed an array in between.
    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil
    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil

    cpdef Block pack(self, record, hold, bint is_flat=*)
    cdef Py_ssize_t measure(self, Value* row) except -1
    cdef bint append_plain(self, Block block, object record) except -1
    cdef Values borrow_row(self)
    cdef void return_row(self, Values row) noexcept
    cdef int gather(self, Value* row, object record) except -1
    cdef bint gather_dict(self, Value* row, dict record) except -1
    cdef int append(self, Block block, Value* row, Py_ssize_t size, bint large) except -1

    cdef inline bint try_append(self, Block block, Value* row, Py_ssize_t size) noexcept nogil:
        if not self.emit(row, block.tail(), size):
            return False
        block.commit(size)
        return True
