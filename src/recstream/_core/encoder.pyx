"""What the encoders of all formats share: from a record to a row of values, and into a block."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport PyObject

from recstream._core.values cimport Slot

from recstream.errors import _BadValue


cdef class Encoder:
    """Encodes records of one schema. Any number of threads may use it at once.

    `conform(record)` returns a dict with exactly the slots' keys, or raises `_BadValue`.
    """

    def __init__(self, slots, conform):
        self.slots = tuple([<Slot?>slot for slot in slots])
        self.conform = conform
        self.largest = PY_SSIZE_T_MAX

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        return 0

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        return False

    cdef Py_ssize_t measure(self, Value* row) except -1:
        """The record's size. Raises `_BadValue`."""
        cdef Py_ssize_t size = self.size_of(row)
        if size > self.largest:
            raise _BadValue(self.too_large.format(size))
        return size

    cdef bint append_plain(self, Block block, object record) except -1:
        """A short cut for the commonest records. Returns whether it applied. Runs no Python."""
        return False

    cdef Values borrow_row(self):
        row, self.spare = self.spare, None
        return Values(len(self.slots)) if row is None else row

    cdef void return_row(self, Values row) noexcept:
        row.clear()
        self.spare = row

    cdef int gather(self, Value* row, object record) except -1:
        """Fills `row` from `record`. This may run Python, and so switch threads."""
        if type(record) is dict and self.gather_dict(row, record):
            return 0
        if not self.gather_dict(row, self.conform(record)):
            raise SystemError("a conformed record has the wrong keys")
        return 0

    cdef bint gather_dict(self, Value* row, dict record) except -1:
        cdef Py_ssize_t i, found = 0
        cdef PyObject* given
        cdef Slot slot
        for i in range(len(self.slots)):
            slot = <Slot>self.slots[i]
            given = PyDict_GetItemWithError(record, slot.key)
            if given != NULL:
                found += 1
                value = <object>given
            elif slot.optional:
                value = None
            else:
                return False
            slot.fill(&row[i], value)
        return found == len(record)

    cdef int append(self, Block block, Value* row, Py_ssize_t size) except -1:
        """Adds a measured row to a block with room. A large one releases the GIL."""
        cdef bint whole
        if size < LARGE_RECORD:
            whole = self.try_append(block, row, size)
        else:
            with nogil:
                whole = self.try_append(block, row, size)
        if not whole:
            raise _BadValue(
                "another thread changed an array during the call; give each thread its own"
            )
        return 0

    def pack(self, record, hold):
        """A block of just this record. Calls `hold(nbytes)` before allocating it."""
        cdef Values row = self.borrow_row()
        cdef Py_ssize_t size
        try:
            self.gather(row.items, record)
            size = self.measure(row.items)
            hold(size)
            block = Block(size)
            self.append(block, row.items, size)
            return block
        finally:
            self.return_row(row)

    def check(self, record):
        """Raises what writing `record` would raise."""
        cdef Values row = self.borrow_row()
        try:
            self.gather(row.items, record)
            self.measure(row.items)
        finally:
            self.return_row(row)
