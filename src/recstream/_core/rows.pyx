"""Encodes records as rows for the formats that store columns, and copies columns out of rows.

A row starts with a *cell* for each column, at the same offset in every row. For numbers of a fixed
shape, the cell holds the numbers. Any other cell holds a `Span` for each *item*, and the items
follow the cells. An item is a blob, or all the numbers of a ragged value. A variable number of
blobs is stored as two items: their concatenated bytes, and their sizes as uint32.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from recstream._core.block cimport Block
from recstream._core.buffers cimport LARGE_RECORD
from recstream._core.encoder cimport Encoder
from recstream._core.values cimport BOOL, Slot, Value, is_blob

LARGEST_ROW = 2**31 - 1


cdef struct Span:
    uint32_t start  # from the start of the row
    uint32_t size


cdef enum Form:
    FIXED  # numbers, in the cell
    ITEM  # one blob, or ragged numbers
    STEPS  # one item that holds the numbers of every step
    ITEMS  # a blob for each part
    JOINED  # the blobs nested `depth` levels deep, concatenated, and their sizes


cdef struct Cell:
    Form form
    Py_ssize_t offset, size
    Py_ssize_t unit  # the bytes per unit of a value's `count`
    Py_ssize_t itemsize
    int depth
    bint swap, truth


@cython.final
cdef class RowEncoder(Encoder):
    """Encodes rows. No slot may be optional, or a sequence of ragged steps.

    `places` lists the offset and size of each cell. A cell with two items is listed as two halves.
    """

    cdef readonly list places
    cdef Cell* cells
    cdef Py_ssize_t count, cells_size

    def __init__(self, slots, conform, bint big_endian):
        Encoder.__init__(self, slots, conform)
        self.largest = LARGEST_ROW
        self.too_large = (
            "it takes {:,} bytes, and a row must stay under 2 GiB; split it into several records"
        )
        self.cells = <Cell*>PyMem_Calloc(len(self.slots), sizeof(Cell))
        if self.cells == NULL:
            raise MemoryError()
        self.places = []
        for slot in self.slots:
            cell = &self.cells[self.count]
            describe(cell, slot, big_endian)
            cell.offset = self.cells_size
            if cell.form == JOINED:
                half = cell.size // 2
                self.places += [(cell.offset, half), (cell.offset + half, half)]
            else:
                self.places.append((cell.offset, cell.size))
            self.cells_size += cell.size
            self.count += 1

    def __dealloc__(self):
        PyMem_Free(self.cells)

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        cdef Py_ssize_t i, size = self.cells_size
        for i in range(self.count):
            if self.cells[i].form == ITEM or self.cells[i].form == STEPS:
                size += row[i].count * self.cells[i].unit
            elif self.cells[i].form == ITEMS:
                size += size_of_blobs(&row[i], 1, 0)
            elif self.cells[i].form == JOINED:
                size += size_of_blobs(&row[i], self.cells[i].depth, sizeof(uint32_t))
        return size

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i, part
        cdef const Cell* cell
        cdef uint8_t* end = out + self.cells_size
        cdef uint8_t* start
        for i in range(self.count):
            cell = &self.cells[i]
            start = end
            if cell.form == FIXED:
                put_value(out + cell.offset, cell, &row[i])
            elif cell.form == ITEM or (cell.form == STEPS and row[i].parts == NULL):
                end = put_value(end, cell, &row[i])
                put_span(out, cell.offset, start, end)
            elif cell.form == STEPS:
                for part in range(row[i].count):
                    end = put_bytes(end, cell, row[i].parts[part].data, cell.unit)
                put_span(out, cell.offset, start, end)
            elif cell.form == JOINED:
                end = put_blobs(end, cell, &row[i], cell.depth, False)
                put_span(out, cell.offset, start, end)
                start, end = end, put_blobs(end, cell, &row[i], cell.depth, True)
                put_span(out, cell.offset + sizeof(Span), start, end)
            else:
                for part in range(row[i].count):
                    start, end = end, put_value(end, cell, &row[i].parts[part])
                    put_span(out, cell.offset + part * sizeof(Span), start, end)
        return True


cdef int describe(Cell* cell, Slot slot, bint big_endian) except -1:
    cdef bint ragged = slot.ndim > 0 and slot.shape[0] == -1
    if slot.optional or (ragged and slot.sequence):
        raise ValueError(f"a row cannot hold {slot.key!r}")
    values = 1  # a Python integer, which cannot overflow
    for axis in range(ragged, slot.ndim):
        values *= <object>slot.shape[axis]
    cell.unit = cell.itemsize = 1 if is_blob(slot.kind) else slot.itemsize
    cell.swap = big_endian and cell.itemsize > 1
    cell.truth = slot.kind == BOOL
    if is_blob(slot.kind) and (ragged or slot.sequence):
        cell.form, cell.size = JOINED, 2 * sizeof(Span)
        cell.depth = slot.sequence + (slot.ndim > 0)
    elif slot.sequence:
        cell.form, cell.size, cell.unit = STEPS, sizeof(Span), slot.step_size * slot.itemsize
    elif is_blob(slot.kind) and slot.ndim:
        cell.form, cell.size = ITEMS, values * sizeof(Span)
    elif is_blob(slot.kind) or ragged:
        cell.form, cell.size = ITEM, sizeof(Span)
    else:
        cell.form, cell.size = FIXED, values * cell.unit
    return 0


cdef Py_ssize_t size_of_blobs(const Value* value, int depth, Py_ssize_t extra) noexcept nogil:
    """Returns the total size of the blobs `depth` levels down, plus `extra` bytes for each."""
    cdef Py_ssize_t part, size = 0
    if not depth:
        return value.count + extra
    for part in range(value.count):
        size += size_of_blobs(&value.parts[part], depth - 1, extra)
    return size


cdef uint8_t* put_blobs(
    uint8_t* out, const Cell* cell, const Value* value, int depth, bint sizes
) noexcept nogil:
    """Writes the bytes of the blobs `depth` levels down or, if `sizes` is true, their sizes."""
    cdef Py_ssize_t part
    cdef uint32_t size = <uint32_t>value.count
    if depth:
        for part in range(value.count):
            out = put_blobs(out, cell, &value.parts[part], depth - 1, sizes)
        return out
    if not sizes:
        return put_value(out, cell, value)
    memcpy(out, &size, sizeof(size))
    return out + sizeof(size)


cdef inline void put_span(
    uint8_t* row, Py_ssize_t offset, uint8_t* start, uint8_t* end
) noexcept nogil:
    cdef Span span = Span(<uint32_t>(start - row), <uint32_t>(end - start))
    memcpy(row + offset, &span, sizeof(Span))


cdef inline uint8_t* put_value(uint8_t* out, const Cell* cell, const Value* value) noexcept nogil:
    return put_bytes(out, cell, value.data, value.count * cell.unit)


cdef inline uint8_t* put_bytes(
    uint8_t* out, const Cell* cell, const uint8_t* data, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    if cell.truth:
        for i in range(size):
            out[i] = data[i] != 0
    elif not cell.swap:
        if size:
            memcpy(out, data, size)
    elif cell.itemsize == 2:
        put_swapped(out, data, size, 2)
    elif cell.itemsize == 4:
        put_swapped(out, data, size, 4)
    else:
        put_swapped(out, data, size, 8)
    return out + size


cdef inline void put_swapped(
    uint8_t* out, const uint8_t* data, Py_ssize_t size, Py_ssize_t unit
) noexcept nogil:
    cdef Py_ssize_t number, byte
    for number in range(size // unit):
        for byte in range(unit):
            out[number * unit + byte] = data[number * unit + unit - 1 - byte]


@cython.final
cdef class Cells:
    """One column of a range of a block's rows. The block is not reused while this object exists."""

    cdef readonly Block block
    cdef object view  # a view of the block, which marks it as in use
    cdef Py_ssize_t start, stop, offset, width

    def __init__(self, Block block not None, Py_ssize_t start, Py_ssize_t stop, cell):
        if not 0 <= start <= stop <= block.count:
            raise IndexError("the rows are not in the block")
        self.block, self.start, self.stop = block, start, stop
        self.offset, self.width = cell
        self.view = memoryview(block)

    @property
    def size(self):
        """The total size of the cells in bytes."""
        return (self.stop - self.start) * self.width

    @property
    def item_count(self):
        return self.size // sizeof(Span)

    cdef inline const uint8_t* row(self, Py_ssize_t index) noexcept nogil:
        index += self.start
        return self.block.data + (self.block.ends[-index] if index else 0)

    def copy(self, out, skip):
        """Fills `out` from the cells' bytes, starting `skip` bytes into them."""
        copy_all([(self, out, skip)])

    cdef void copy_to(self, uint8_t* out, Py_ssize_t size, Py_ssize_t skip) noexcept nogil:
        cdef Py_ssize_t index = skip // self.width, inside = skip % self.width, taken
        while size:
            taken = min(size, self.width - inside)
            memcpy(out, self.row(index) + self.offset + inside, taken)
            out, size, index, inside = out + taken, size - taken, index + 1, 0

    def add_to_heap(
        self, Py_ssize_t item, bytearray heap not None, bytearray sizes not None, Py_ssize_t full
    ):
        """Appends items to an HDF5 global heap collection until it has `full` bytes.

        It starts at index `item`, appends each item's size to `sizes` as a uint32, and returns the
        index of the next item.
        """
        cdef Py_ssize_t per_row = self.width // sizeof(Span), count = self.item_count
        cdef const uint8_t* row
        cdef Span span
        while 0 <= item < count and len(heap) < full:
            row = self.row(item // per_row)
            memcpy(&span, row + self.offset + item % per_row * sizeof(Span), sizeof(Span))
            memcpy(extend(sizes, 4), &span.size, 4)
            put_heap_object(heap, <uint16_t>(len(sizes) // 4), row + span.start, span.size)
            item += 1
        return item


cdef struct Copy:
    PyObject* cells
    uint8_t* out
    Py_ssize_t size, skip


def copy_all(copies):
    """Does `cells.copy(out, skip)` for each such triple, and releases the GIL at most once."""
    cdef Cells cells
    cdef uint8_t[::1] out
    cdef Py_ssize_t skip, count = 0, size = 0
    given = tuple(copies)  # keeps alive everything that `plan` points to
    cdef Copy* plan = <Copy*>PyMem_Calloc(len(given), sizeof(Copy))
    if plan == NULL:
        raise MemoryError()
    try:
        for source, view, skip in given:
            cells, out = <Cells?>source, view
            if not 0 <= skip <= cells.size - out.shape[0]:
                raise IndexError("the range extends past the end of the cells")
            if out.shape[0]:
                plan[count] = Copy(<PyObject*>cells, &out[0], out.shape[0], skip)
                count, size = count + 1, size + out.shape[0]
        if size >= LARGE_RECORD:
            with nogil:
                perform(plan, count)
        else:
            perform(plan, count)
    finally:
        PyMem_Free(plan)


cdef void perform(const Copy* plan, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        (<Cells>plan[i].cells).copy_to(plan[i].out, plan[i].size, plan[i].skip)


cdef inline uint8_t* extend(bytearray buffer, Py_ssize_t size) except NULL:
    cdef Py_ssize_t before = len(buffer)
    PyByteArray_Resize(buffer, before + size)
    return <uint8_t*>PyByteArray_AS_STRING(buffer) + before


cdef int put_heap_object(
    bytearray heap, uint16_t number, const uint8_t* data, uint64_t size
) except -1:
    """Appends the object's number, six unused bytes, its size, and its data padded to 8 bytes."""
    cdef uint64_t padded = (size + 7) // 8 * 8
    cdef uint8_t* out = extend(heap, 16 + padded)
    memset(out, 0, 8)
    memcpy(out, &number, 2)
    memcpy(out + 8, &size, 8)
    memcpy(out + 16, data, size)
    memset(out + 16 + size, 0, padded - size)
    return 0
