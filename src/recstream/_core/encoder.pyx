"""The base of every format's encoder: turns a record into a row of values, then into bytes."""

from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM

from recstream._core.buffers cimport LARGE_IN_THE_POOL
from recstream._core.values cimport Slot

from recstream._failures import BadValue


cdef inline PyObject* key_of(PyObject* slot) noexcept:
    return <PyObject*>(<Slot>slot).key


cdef class Encoder:
    """Encodes records of one schema. Any number of threads may use it at once.

    `conform(record)` returns a list with a value for each slot, or raises `BadValue`.
    """

    def __init__(self, slots, conform):
        self.slots = tuple([<Slot?>slot for slot in slots])
        self.conform = conform
        self.nested = any([(<Slot>slot).grouped for slot in self.slots])
        self.largest = PY_SSIZE_T_MAX

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        return 0

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        return False

    cdef Py_ssize_t measure(self, Value* row) except -1:
        """Returns the size of the encoded record. Raises `BadValue` if it cannot be written."""
        cdef Py_ssize_t size = self.size_of(row)
        if size > self.largest:
            raise BadValue(self.too_large.format(size))
        return size

    cdef bint append_plain(self, Block block, object record) except -1:
        """A fast path for the commonest records. Returns whether it applied. Runs no Python."""
        return False

    cdef Values borrow_row(self):
        row, self.spare = self.spare, None
        return Values(len(self.slots)) if row is None else row

    cdef void return_row(self, Values row) noexcept:
        row.clear()
        self.spare = row

    cdef int gather(self, Value* row, object record) except -1:
        """Fills `row` from `record`. This may run Python, and so switch threads."""
        if type(record) is dict and not self.nested and self.gather_dict(row, record):
            return 0
        cdef list values = self.conform(record)
        cdef Py_ssize_t i
        if len(values) != len(self.slots):
            raise SystemError("a conformed record has the wrong number of values")
        for i in range(len(values)):
            (<Slot>self.slots[i]).fill(&row[i], values[i])
        return 0

    cdef bint gather_dict(self, Value* row, dict record) except -1:
        cdef Py_ssize_t i, position = 0, found = 0
        cdef PyObject* slot  # borrowed, since counting references would be a tenth of the work
        cdef PyObject* key
        cdef PyObject* given
        for i in range(len(self.slots)):
            slot = PyTuple_GET_ITEM(self.slots, i)
            # Most records have the schema's own key objects in its order, and need no hashing.
            if not PyDict_Next(record, &position, &key, &given) or key != key_of(slot):
                given = PyDict_GetItemWithError(record, <object>key_of(slot))
            if given != NULL:
                found += 1
                value = <object>given
            elif (<Slot>slot).optional:
                value = None
            else:
                return False
            (<Slot>slot).fill(&row[i], value)
        return found == len(record)

    cdef int append(self, Block block, Value* row, Py_ssize_t size, bint large) except -1:
        """Appends a measured row to a block that has room. Releases the GIL if `large`."""
        cdef bint whole
        if not large:
            whole = self.try_append(block, row, size)
        else:
            with nogil:
                whole = self.try_append(block, row, size)
        if not whole:
            raise BadValue(
                "another thread changed an array during the call; give each thread its own"
            )
        return 0

    cpdef Block pack(self, record, hold, bint is_flat=False):
        """Returns a block that holds only this record. Calls `hold(nbytes)` before allocating."""
        cdef Values row = self.borrow_row()
        cdef Py_ssize_t size
        try:
            if not (is_flat and self.gather_dict(row.items, record)):
                self.gather(row.items, record)
            size = self.measure(row.items)
            hold(size)
            block = Block(size)
            self.append(block, row.items, size, size >= LARGE_IN_THE_POOL)
            return block
        finally:
            self.return_row(row)

    def fill(self, Block block not None, records):
        """Appends records from an iterator. Returns the first one that does not fit, or None."""
        cdef Values row = self.borrow_row()
        cdef Py_ssize_t size
        try:
            for record in records:
                self.gather(row.items, record)
                size = self.measure(row.items)
                if not block.has_room(size):
                    return record
                self.append(block, row.items, size, size >= LARGE_IN_THE_POOL)
                row.clear()
            return None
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
