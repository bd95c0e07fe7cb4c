"""Copies the rows in blocks into the buffers of one row group's Arrow arrays."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from recstream._core.block cimport Block
from recstream._formats.parquet.rows cimport COUNT, Form, copy, forms_of

cdef enum:
    # The stores of a column. Each store of offsets starts with a 0.
    PRESENT  # a byte for each row, if the column is optional
    STEPS  # offsets, in steps, of each row of a sequence
    ENDS  # offsets, in values, of each step that is `listed`
    BLOBS  # offsets, in bytes, of each blob
    DATA
    STORES

cdef enum:
    LEAST_CAPACITY = 64


@cython.final
cdef class Store:
    """A growable byte buffer."""

    cdef uint8_t* data
    cdef Py_ssize_t size, capacity, views

    def __cinit__(self):
        self.resize(LEAST_CAPACITY)

    def __dealloc__(self):
        free(self.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, True, flags)
        self.views += 1

    def __releasebuffer__(self, Py_buffer* view):
        self.views -= 1

    cdef int resize(self, Py_ssize_t capacity) except -1 nogil:
        cdef uint8_t* data = <uint8_t*>realloc(self.data, capacity)
        if data == NULL:
            raise MemoryError()
        self.data, self.capacity = data, capacity
        return 0

    cdef inline int add(self, const void* data, Py_ssize_t size) except -1 nogil:
        if size > self.capacity - self.size:
            self.resize(max(self.size + size, self.capacity + self.capacity // 2))
        copy(self.data + self.size, data, size)
        self.size += size
        return 0

    cdef inline int advance(self, Py_ssize_t count) except -1 nogil:
        """Appends an offset that is `count` more than the last one."""
        cdef int32_t offset = (<int32_t*>(self.data + self.size - COUNT))[0] + <int32_t>count
        return self.add(&offset, COUNT)

    cdef int clear(self, bint of_offsets) except -1:
        """Empties the store. It keeps as much memory as the last row group needed."""
        cdef int64_t zero = 0
        if self.capacity > 2 * self.size + LEAST_CAPACITY:
            self.resize(self.size + LEAST_CAPACITY)
        self.size = 0
        return self.add(&zero, COUNT * of_offsets)


@cython.final
cdef class Gathered:
    """Rows stored by column. Their `weight` is roughly their size in Parquet's plain encoding.

    An absent value counts as an empty one, or as 0 if it is a single number.
    """

    cdef readonly Py_ssize_t rows, weight
    cdef list stores
    cdef PyObject** places  # the same stores, for use without the GIL
    cdef Form* forms
    cdef Py_ssize_t count

    def __init__(self, columns):
        self.forms, self.count = forms_of(columns), len(columns)
        self.stores = [Store() for _ in range(STORES * self.count)]
        self.places = <PyObject**>PyMem_Calloc(len(self.stores), sizeof(PyObject*))
        if self.places == NULL:
            raise MemoryError()
        for i, store in enumerate(self.stores):
            self.places[i] = <PyObject*>store
        self.clear()

    def __dealloc__(self):
        PyMem_Free(self.forms)
        PyMem_Free(self.places)

    def buffers(self):
        """Returns five views for each column. Release them before adding more rows."""
        views = [memoryview(store) for store in self.stores]
        return [views[start:start + STORES] for start in range(0, len(views), STORES)]

    def clear(self):
        self.require_unseen()
        for i, store in enumerate(self.stores):
            (<Store>store).clear(STEPS <= i % STORES <= BLOBS)
        self.rows = self.weight = 0

    def restore(self, Py_ssize_t rows, Py_ssize_t weight, buffers):
        """Restores the rows, weight and buffers that another `Gathered` had."""
        cdef const uint8_t[::1] data
        cdef Store store
        self.require_unseen()
        for store, data in zip(self.stores, [x for own in buffers for x in own], strict=True):
            if data.shape[0]:
                store.size = 0
                store.add(&data[0], data.shape[0])
        self.rows, self.weight = rows, weight

    def take(self, Block block not None, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t full):
        """Adds rows from `start` until `stop`, or until `weight` reaches `full`.

        Returns the index of the next row.
        """
        cdef const uint8_t* at = block.data + block.offset(start)
        cdef Py_ssize_t i
        if stop > block.count:
            raise IndexError("the rows are not in the block")
        self.require_unseen()
        with nogil:
            while start < stop and self.weight < full:
                for i in range(self.count):
                    at = self.take_value(&self.forms[i], self.places + STORES * i, at)
                start += 1
                self.rows += 1
        return start

    cdef int require_unseen(self) except -1:
        for store in self.stores:
            if (<Store>store).views:
                raise BufferError("the row group is still in use")
        return 0

    cdef inline const uint8_t* take_value(
        self, const Form* form, PyObject** stores, const uint8_t* at
    ) except NULL nogil:
        cdef Py_ssize_t _step, steps = 1
        if form.optional:
            (<Store>stores[PRESENT]).add(at, 1)
            self.weight += 1
            if not at[0]:
                self.take_absent(form, stores)
                return at + 1
            at += 1
        if form.sequence:
            steps, at = count_at(at), at + COUNT
            (<Store>stores[STEPS]).advance(steps)
            self.weight += COUNT
        if not form.listed:
            return self.take_values(form, stores, at, steps * form.values)
        cdef Py_ssize_t count = form.values
        for _step in range(steps):
            if form.ragged:
                count, at = count_at(at), at + COUNT
            (<Store>stores[ENDS]).advance(count)
            self.weight += COUNT
            at = self.take_values(form, stores, at, count)
        return at

    cdef inline const uint8_t* take_values(
        self, const Form* form, PyObject** stores, const uint8_t* at, Py_ssize_t count
    ) except NULL nogil:
        cdef Py_ssize_t _blob, size = count * form.itemsize
        if not form.blob:
            (<Store>stores[DATA]).add(at, size)
            self.weight += size + count * form.growth
            return at + size
        for _blob in range(count):
            size = count_at(at)
            (<Store>stores[BLOBS]).advance(size)
            (<Store>stores[DATA]).add(at + COUNT, size)
            self.weight += COUNT + size
            at += COUNT + size
        return at

    cdef int take_absent(self, const Form* form, PyObject** stores) except -1 nogil:
        cdef int64_t zero = 0
        cdef int outermost = STEPS if form.sequence else ENDS if form.listed else BLOBS
        if form.sequence or form.listed or form.blob:
            self.weight += COUNT
            return (<Store>stores[outermost]).advance(0)
        self.weight += form.itemsize + form.growth
        return (<Store>stores[DATA]).add(&zero, form.itemsize)


cdef inline Py_ssize_t count_at(const uint8_t* at) noexcept nogil:
    cdef uint32_t count = 0
    memcpy(&count, at, COUNT)
    return count
