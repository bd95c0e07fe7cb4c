"""The path of a cheap record: from the caller's `write` into the open block, with no Python."""

cimport cython
cimport numpy as cnp
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport uint8_t

from recstream._core.block cimport Block
from recstream._core.encoder cimport LARGE_RECORD, Encoder
from recstream._core.values cimport Slot, Value, Values

from recstream.errors import _BadValue, _NeedsPool

cnp.import_array()


cdef class Intake:
    """Appends records to the open block. A subclass does all that is not per record.

    `block` holds the open block only while any thread may append to it, which a small record
    does without a lock: the GIL is held from the test for room to the commit. For anything
    slower a thread acquires `turn` and takes the block out, so that the others queue for `turn`.
    """

    cdef public Encoder encoder  # None sends every record to `add_slowly`
    cdef public Block block
    cdef public object turn
    cdef readonly Py_ssize_t packed  # records appended to blocks here
    cdef readonly bint threaded  # whether more than one thread has given inputs
    cdef long caller

    def note_caller(self):
        self.note_thread()

    @cython.final
    cdef inline void note_thread(self) noexcept:
        cdef long caller = PyThread_get_thread_ident()
        if caller != self.caller:
            self.threaded |= self.caller != 0
            self.caller = caller

    def add_slowly(self, record):
        raise NotImplementedError

    def refuse(self, problem, record=None):
        """Raises `problem`, a `_BadValue`, to the caller, or logs it as a rejected input."""
        raise NotImplementedError

    def check_open(self):
        """Raises if this thread must not wait for `turn`."""
        raise NotImplementedError

    def exchange(self, size):
        """Hands over the open block, and opens one with `size` bytes of room."""
        raise NotImplementedError

    def add(self, record):
        self.take(record)

    cdef take(self, record):
        cdef Encoder encoder = self.encoder
        if encoder is None:
            return self.add_slowly(record)
        cdef Values row = encoder.borrow_row()
        try:
            encoder.gather(row.items, record)
            self.put(encoder, row.items)
        except _NeedsPool:
            refused = None
        except _BadValue as problem:
            refused = problem
        else:
            return
        finally:
            encoder.return_row(row)
        if refused is None:
            return self.add_slowly(record)
        self.refuse(refused, record)

    cdef int put(self, Encoder encoder, Value* row) except -1:
        cdef Py_ssize_t size = encoder.measure(row)
        cdef Block block = self.block
        if size < LARGE_RECORD and block is not None and block.has_room(size):
            encoder.append(block, row, size)
            self.packed += 1
            return 0
        if not self.turn.acquire(False):
            self.check_open()
            self.turn.acquire()
        try:
            # `exchange` is Python, so a signal's handler or another thread may run in it. Only
            # the block that is in place afterwards is sure to be written.
            while self.block is None or not self.block.has_room(size):
                self.exchange(size)
            block, self.block = self.block, None
            try:
                encoder.append(block, row, size)
                self.packed += 1
            finally:
                self.block = block
        finally:
            self.turn.release()
        return 0

    def add_rows(self, Rows rows not None):
        cdef Values row = rows.encoder.borrow_row()
        cdef Py_ssize_t index
        for index in range(rows.count):
            try:
                rows.gather(row.items, index)
                self.put(rows.encoder, row.items)
            except _BadValue as problem:
                refused = problem
            else:
                continue
            self.refuse(refused)
        rows.encoder.return_row(row)


@cython.final
cdef class Rows:
    """Some rows of a batch, with a column for each slot of `encoder`.

    A column is a tuple of values as `write` takes them, or an array of numbers that are
    already checked and plain, whose rows are then read in place.
    """

    cdef Encoder encoder
    cdef tuple columns
    cdef Py_ssize_t count

    def __init__(self, Encoder encoder not None, columns, Py_ssize_t count):
        cdef Slot slot
        self.encoder = encoder
        self.columns = tuple(columns)
        for slot, column in zip(encoder.slots, self.columns, strict=True):
            plain = type(column) is tuple or (count and slot.has_shape(column[0, ...]))
            if len(column) != count or not plain:
                raise SystemError(f"the column {slot.key!r} is not plain")
        self.count = count

    cdef int gather(self, Value* row, Py_ssize_t index) except -1:
        cdef Py_ssize_t i, stride
        for i in range(len(self.columns)):
            column = self.columns[i]
            if type(column) is tuple:
                (<Slot>self.encoder.slots[i]).fill(&row[i], (<tuple>column)[index])
            else:
                stride = cnp.PyArray_STRIDE(column, 0)
                row[i].data = <const uint8_t*>cnp.PyArray_DATA(column) + index * stride
                row[i].count = cnp.PyArray_SIZE(column) // self.count
        return 0

    def first_problem(self):
        """The index and the `_BadValue` of the first row that cannot be written, or None."""
        cdef Values row = Values(len(self.columns))
        cdef Py_ssize_t index = 0
        try:
            for index in range(self.count):
                self.gather(row.items, index)
                self.encoder.measure(row.items)
        except _BadValue as problem:
            return index, problem
        return None


cdef class Front:
    """The base of the public writers: it makes their `write` a single C call."""

    cdef public Intake _intake

    def write(self, record):
        """write($self, record)
--

Writes one record: a mapping or, to TFRecord without a schema, a bytes-like payload.

The caller may reuse its buffers once this returns. Any number of threads may call it;
records are stored in the order of arrival. It blocks while the memory budget is full.

Raises `RecordError` if the record does not fit the schema. Nothing is then stored, and
the writer stays usable.
"""
        if self._intake is None:
            raise TypeError("the writer was not initialised")
        self._intake.note_thread()
        self._intake.take(record)
