"""Points a `Value` at each row of a `columnar` column that its field has already checked.

The encoders trust these values, so every length and offset is checked here against the slot and the
size of the data.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

from recstream._core.values cimport ABSENT, TEXT, is_blob

from math import prod

from recstream._core.columnar import Blobs, Lists, Sparse

cnp.import_array()


cdef Values gather_column(Slot slot, column):
    if type(column) is Sparse:
        require(slot, slot.optional)
        return spread(slot, column.present.view("uint8"), column.values)
    if not slot.sequence:
        return gather_steps(slot, column)
    require(slot, type(column) is Lists)
    if slot.step_size:
        return cut(slot, column.offsets, column.values, slot.has_shape(column.values, 1), 1)
    return grouped(slot, column.offsets, gather_steps(slot, column.values), -1)


cdef Values gather_steps(Slot slot, column):
    """Gathers a column whose rows are steps, or whole values if the slot is not a sequence."""
    if is_blob(slot.kind) and not slot.ndim:
        return gather_blobs(slot, column)
    if is_blob(slot.kind):
        require(slot, type(column) is Lists)
        length = -1 if slot.shape[0] == -1 else prod([slot.shape[i] for i in range(slot.ndim)])
        return grouped(slot, column.offsets, gather_blobs(slot, column.values), length)
    if type(column) is Lists:  # its values have the same rank as one row, and any length
        numbers, fits = column.values, slot.ndim and slot.shape[0] == -1
        return cut(slot, column.offsets, numbers, fits and slot.has_shape(numbers, 0), -1)
    require(slot, slot.has_shape(column, 1))
    return cut(slot, Lists.of(column[:, None]).offsets, column, True, -1)


cdef Values gather_blobs(Slot slot, column):
    require(slot, type(column) is Blobs and column.is_text == (slot.kind == TEXT))
    data = column.data
    is_bytes = data.dtype == "uint8" and data.ndim == 1 and data.flags.c_contiguous
    return cut(slot, column.offsets, data, is_bytes, 1)


cdef Values cut(
    Slot slot, const int64_t[::1] offsets, cnp.ndarray array, bint is_plain, Py_ssize_t unit
):
    """Splits `array` at `offsets` along its first axis.

    Each item along that axis adds `unit` to a row's count. If `unit` is -1, it adds its number of
    elements.
    """
    cdef Py_ssize_t i, length = len(array)
    cdef Values rows = rows_between(slot, offsets, length)
    require(slot, is_plain)
    cdef Py_ssize_t stride = cnp.PyArray_NBYTES(array) // max(1, length)
    if unit == -1:
        unit = cnp.PyArray_SIZE(array) // max(1, length)
    for i in range(rows.count):
        rows.items[i].data = <const uint8_t*>array.data + offsets[i] * stride
        rows.items[i].count = (offsets[i + 1] - offsets[i]) * unit
    rows.base, rows.nbytes = array, rows.nbytes + cnp.PyArray_NBYTES(array)
    return rows


cdef Values grouped(Slot slot, const int64_t[::1] offsets, Values parts, Py_ssize_t length):
    """Groups `parts` into rows. Each row must have `length` parts, unless `length` is -1."""
    cdef Py_ssize_t i
    cdef Values rows = rows_between(slot, offsets, parts.count)
    for i in range(rows.count):
        rows.items[i].parts = parts.items + offsets[i]
        rows.items[i].count = offsets[i + 1] - offsets[i]
        require(slot, length == -1 or rows.items[i].count == length)
    rows.base, rows.nbytes = parts, rows.nbytes + parts.nbytes
    return rows


cdef Values spread(Slot slot, const uint8_t[::1] present, values):
    cdef Py_ssize_t i, taken = 0
    cdef Values rows = Values(present.shape[0]), dense = None
    for i in range(rows.count):
        if not present[i]:
            rows.items[i].count = ABSENT
            continue
        if dense is None:
            rows.base = dense = gather_column(slot, values)
            rows.nbytes += dense.nbytes
        require(slot, taken < dense.count)
        rows.items[i] = dense.items[taken]
        taken += 1
    return rows


cdef Values rows_between(Slot slot, const int64_t[::1] offsets, Py_ssize_t length):
    cdef Py_ssize_t i, count = offsets.shape[0] - 1
    cdef bint sound = count >= 0 and 0 <= offsets[0] and offsets[count] <= length
    for i in range(count):
        sound &= offsets[i] <= offsets[i + 1]
    require(slot, sound)
    return Values(count)


cdef inline int require(Slot slot, bint holds) except -1:
    if not holds:
        raise SystemError(f"the column {slot.key!r} is not plain")
    return 0
