from libc.stdint cimport uint8_t

from recstream._core.block cimport Block
from recstream._core.values cimport Value, Values


cdef class Encoder:
    cdef tuple slots
    cdef object conform
    cdef bint nested  # whether every record needs `conform`
    cdef Values spare  # the row that the next record borrows; None while it is borrowed

    cdef Py_ssize_t largest  # the maximum size of an encoded record
    cdef str too_large  # the message for a larger record, with a placeholder for its size

    # Each format implements these two methods. `emit` writes exactly the number of bytes that
    # `size_of` returned. If another thread changed an array in between, `emit` returns False and
    # still stays within those bytes.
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
