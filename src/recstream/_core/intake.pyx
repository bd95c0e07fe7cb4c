"""The fast path for cheap records: from `write` into the open block, without running Python."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport uint8_t

from recstream._core.block cimport Block
from recstream._core.buffers cimport LARGE_RECORD
from recstream._core.encoder cimport Encoder
from recstream._core.gathering cimport gather_column
from recstream._core.values cimport Slot, Value, Values, is_blob

from recstream._failures import BadValue, NeedsPool

cnp.import_array()

cdef enum:
    MOST_GROWTH = 32  # encoding can turn a byte into a ten-byte varint in a step of its own


cdef class Intake:
    """Appends records to the open block. A subclass handles everything that is not per record.

    `block` holds the open block only while any thread may append to it. A small record is appended
    without a lock, because the GIL is held from the check for room until the commit. For anything
    slower, a thread acquires the lock `turn` and sets `block` to None, which makes the other
    threads wait for `turn`.
    """

    def note_caller(self):
        self.note_thread()

    @cython.final
    cdef inline void note_thread(self) noexcept:
        cdef long caller = PyThread_get_thread_ident()
        if caller != self.caller:
            self.threaded |= self.caller != 0
            self.caller = caller

    cdef add_slowly(self, record):
        raise NotImplementedError

    def refuse(self, problem, record=None):
        """Raises `problem`, a `BadValue`, to the caller, or logs it as a rejected input."""
        raise NotImplementedError

    def check_open(self):
        """Raises an error if this thread must not wait for `turn`."""
        raise NotImplementedError

    def exchange(self, size):
        """Sends the open block to the I/O thread, and opens a block with `size` bytes of room."""
        raise NotImplementedError

    def add(self, record):
        self.take(record)

    @cython.final
    cdef inline int take(self, record) except -1:
        cdef bint ready = self.encoder is not None and self.block is not None
        if ready and self.encoder.append_plain(self.block, record):
            self.packed += 1
        else:
            self.take_any(record)
        return 0

    cdef take_any(self, record):
        cdef Encoder encoder = self.encoder
        if encoder is None:
            return self.add_slowly(record)
        cdef Values row = encoder.borrow_row()
        try:
            encoder.gather(row.items, record)
            self.put(encoder, row.items)
        except NeedsPool:
            refused = None
        except BadValue as problem:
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
            encoder.append(block, row, size, False)
            self.packed += 1
            return 0
        if not self.turn.acquire(False):
            self.check_open()
            self.turn.acquire()
        try:
            # `exchange` is Python code, so a signal handler or another thread may run during it.
            # Only the block that is open after it returns is sure to be written.
            while self.block is None or not self.block.has_room(size):
                self.exchange(size)
            block, self.block = self.block, None
            try:
                encoder.append(block, row, size, size >= LARGE_RECORD)
                self.packed += 1
            finally:
                self.block = block
        finally:
            self.turn.release()
        return 0

    def add_rows(self, Rows rows not None):
        cdef Values row = rows.encoder.borrow_row()
        cdef Py_ssize_t index = -1
        while True:
            index = self.fill_block(rows, row.items, index + 1)
            if index == rows.count:
                break
            try:
                rows.gather(row.items, index)
                self.put(rows.encoder, row.items)
            except BadValue as problem:
                refused = problem
            else:
                continue
            self.refuse(refused)
        rows.encoder.return_row(row)

    cdef Py_ssize_t fill_block(self, Rows rows, Value* row, Py_ssize_t start) except -1:
        """Appends rows that are read in place, without the GIL, until one needs other handling.

        Returns the index of the first row that was not appended.
        """
        cdef Py_ssize_t stop = start
        cdef Block block
        if not rows.in_place or rows.nbytes < LARGE_RECORD or not self.turn.acquire(False):
            return start
        block, self.block = self.block, None
        if block is not None:
            with nogil:
                stop = rows.append_to(block, row, start)
            self.packed += stop - start
        self.block = block
        self.turn.release()
        return stop


@cython.final
cdef class Rows:
    """Some rows of a batch, with a column for each slot of `encoder`.

    A column that is a tuple holds values as `write` accepts them. Any other column is in one of the
    `columnar` forms and has already been checked, so its rows are read in place.
    """

    def __init__(self, Encoder encoder not None, columns, Py_ssize_t count):
        cdef Py_ssize_t i
        self.encoder = encoder
        pairs = zip(encoder.slots, columns, strict=True)
        self.columns = tuple([gathered(slot, column, count) for slot, column in pairs])
        self.count = count
        self.width = len(self.columns)
        self.stacks = <Stack*>PyMem_Calloc(self.width, sizeof(Stack))
        if self.stacks == NULL:
            raise MemoryError()
        self.in_place = self.is_even = True
        for i in range(self.width):
            column = self.columns[i]
            if type(column) is tuple:
                self.in_place = self.is_even = False
            elif type(column) is Values:
                self.stacks[i].values, self.is_even = (<Values>column).items, False
                self.nbytes += (<Values>column).nbytes
            else:
                self.stacks[i] = Stack(
                    <const uint8_t*>cnp.PyArray_DATA(column),
                    cnp.PyArray_STRIDE(column, 0),
                    cnp.PyArray_SIZE(column) // count,
                    NULL,
                )
                self.nbytes += cnp.PyArray_NBYTES(column)

    def __dealloc__(self):
        PyMem_Free(self.stacks)

    cdef inline void point(self, Value* row, Py_ssize_t column, Py_ssize_t index) noexcept nogil:
        cdef const Stack* stack = &self.stacks[column]
        if stack.values == NULL:
            row[column].data, row[column].count = stack.data + index * stack.stride, stack.count
        else:
            row[column].data = stack.values[index].data
            row[column].count = stack.values[index].count
            row[column].parts = stack.values[index].parts

    cdef Py_ssize_t append_to(self, Block block, Value* row, Py_ssize_t start) noexcept nogil:
        """Appends rows from `start` on. Returns the index of the first that was not appended."""
        cdef Py_ssize_t i, index, size
        for index in range(start, self.count):
            for i in range(self.width):
                self.point(row, i, index)
            size = self.encoder.size_of(row)
            if size > self.encoder.largest or not block.has_room(size):
                return index
            if not self.encoder.try_append(block, row, size):
                return index
        return self.count

    cdef int gather(self, Value* row, Py_ssize_t index) except -1:
        cdef Py_ssize_t i
        for i in range(len(self.columns)):
            column = self.columns[i]
            if type(column) is tuple:
                (<Slot>self.encoder.slots[i]).fill(&row[i], (<tuple>column)[index])
            else:
                self.point(row, i, index)
        return 0

    def first_problem(self):
        """Returns the index and `BadValue` of the first row that cannot be written, or None."""
        cdef Values row = Values(len(self.columns))
        cdef Py_ssize_t size, index = 0
        cdef Py_ssize_t harmless = self.encoder.largest // MOST_GROWTH
        if self.in_place and self.nbytes < harmless:
            return None
        try:
            for index in range(self.count):
                self.gather(row.items, index)
                size = self.encoder.measure(row.items)
                if self.is_even and size < harmless:
                    break  # the other rows have as many numbers, so they cannot be too large
        except BadValue as problem:
            return index, problem
        return None


cdef gathered(Slot slot, column, Py_ssize_t count):
    """Returns the column as a tuple, as an array of numbers with one row per value, or as `Values`.
    """
    is_numbers = not (slot.sequence or is_blob(slot.kind)) and slot.has_shape(column, 1)
    if type(column) is not tuple and not is_numbers:
        column = gather_column(slot, column)
    if not count or count != ((<Values>column).count if type(column) is Values else len(column)):
        raise SystemError(f"the column {slot.key!r} has the wrong length")
    return column


cdef class Front:
    """The base class of the public writers. It makes their `write` method a single C call."""

    cdef public Intake _intake

    def write(self, record):
        """write($self, record)
--

Writes one record.

Any number of threads may call `write`, and records are stored in the order in which they
arrive. The call blocks while the memory budget is full.

You may reuse the record's arrays and buffers as soon as the call returns. A file given by
path is read later, so it must stay in place and unchanged until the writer is closed.

Keys, types, ranges and shapes are checked during the call. Files are read and images are
decoded later, in worker threads. A failure there ends the run, and a later call or
`close` raises it. With `on_error="skip"`, a bad record of either kind is logged in the
rejects file instead.

Args:
    record: A mapping, a dataclass or a named tuple with a value for each field. For
        TFRecord and ArrayRecord without a schema, it may also be a bytes-like payload,
        which is stored unchanged.

Raises:
    RecordError: If the record does not fit the schema. Nothing is stored, and the writer
        stays usable.
    SchemaError: If no schema was declared, and none can be inferred from the first record.
    UsageError: If the writer is closed, or belongs to another process.
    OSError: If writing an earlier record failed.
"""
        if self._intake is None:
            raise TypeError("the writer was not initialised")
        self._intake.note_thread()
        self._intake.take(record)
