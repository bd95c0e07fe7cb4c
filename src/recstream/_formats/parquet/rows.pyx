"""Encodes records as rows in a block, from which `gathering` builds columns.

A row has each column's value in turn. An optional value starts with a byte that says whether it is
present. A sequence starts with its number of steps, a ragged step with its number of values, and a
blob with its size, each as a uint32. A shuffle's spool file holds rows in this form.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint8_t, uint32_t

from recstream._core.encoder cimport Encoder
from recstream._core.values cimport ABSENT, Slot, Value

from math import prod

import numpy as np

from recstream._failures import BadValue

# A page and an Arrow array must each stay under 2 GiB, including the other rows of the row group.
LARGEST_ROW = 2**30


cdef Form* forms_of(columns) except NULL:
    cdef Form* forms = <Form*>PyMem_Calloc(len(columns), sizeof(Form))
    if forms == NULL:
        raise MemoryError()
    cdef Form* form = forms
    for column in columns:
        form.optional, form.sequence, form.blob = column.optional, column.sequence, column.is_blob
        form.ragged, form.shaped = None in column.shape, bool(column.shape)
        form.listed = form.ragged or (form.shaped and form.optional and not form.sequence)
        form.truth = column.dtype == "bool"
        form.itemsize = 1 if form.blob else np.dtype(column.dtype).itemsize
        form.values = min(prod(column.fixed_shape), LARGEST_ROW)
        if not (form.blob or (column.as_bytes and form.shaped)):
            form.growth = max(0, NARROWEST - form.itemsize)
        form += 1
    return forms


@cython.final
cdef class ParquetEncoder(Encoder):
    """`limits` maps the key of each column of times to the largest magnitude that it can store."""

    cdef Form* forms
    cdef Py_ssize_t count
    cdef bint has_limits

    def __init__(self, slots, conform, columns, dict limits):
        Encoder.__init__(self, slots, conform)
        if len(columns) != len(self.slots):
            raise ValueError("each slot needs its column")
        self.forms, self.count, self.has_limits = forms_of(columns), len(columns), bool(limits)
        self.largest = LARGEST_ROW
        for i in range(self.count):
            self.forms[i].limit = limits.get(columns[i].key, 0)
            if self.forms[i].growth and (self.forms[i].shaped or self.forms[i].sequence):
                self.largest = LARGEST_ROW // NARROWEST
        self.too_large = (
            f"it takes {{:,}} bytes, and a row of these fields can take at most {self.largest:,}; "
            "split it into several records"
        )

    def __dealloc__(self):
        PyMem_Free(self.forms)

    cdef Py_ssize_t measure(self, Value* row) except -1:
        cdef Py_ssize_t i = self.first_out_of_range(row)
        if i >= 0:
            raise BadValue(
                f"Parquet holds such a time only up to {self.forms[i].limit:,} of its units "
                'either way; check its unit, or declare "int64"',
                (<Slot>self.slots[i]).key,
            )
        return Encoder.measure(self, row)

    cdef inline Py_ssize_t first_out_of_range(self, const Value* row) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.count if self.has_limits else 0):
            if self.forms[i].limit and not is_in_range(&self.forms[i], &row[i]):
                return i
        return -1

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        cdef Py_ssize_t i, step, size = 0
        cdef const Form* form
        for i in range(self.count):
            form = &self.forms[i]
            size += form.optional
            if row[i].count == ABSENT:
                continue
            if not form.sequence:
                size += size_of_step(form, &row[i])
            elif row[i].parts == NULL:
                size += COUNT + row[i].count * form.values * form.itemsize
            else:
                size += COUNT
                for step in range(row[i].count):
                    size += size_of_step(form, &row[i].parts[step])
        return size

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i, step
        cdef const Form* form
        for i in range(self.count):
            form = &self.forms[i]
            if form.optional:
                out[0] = row[i].count != ABSENT
                out += 1
            if row[i].count == ABSENT:
                continue
            if not form.sequence:
                out = put_step(out, form, &row[i])
                continue
            out = put_count(out, row[i].count)
            if row[i].parts == NULL:
                out = put_numbers(out, form, row[i].data, row[i].count * form.values)
            else:
                for step in range(row[i].count):
                    out = put_step(out, form, &row[i].parts[step])
        return self.first_out_of_range(row) < 0


cdef bint is_in_range(const Form* form, const Value* value) noexcept nogil:
    cdef Py_ssize_t step
    if value.count == ABSENT:
        return True
    if not form.sequence or value.parts == NULL:
        return all_within(form.limit, value, form.values if form.sequence else 1)
    for step in range(value.count):
        if not all_within(form.limit, &value.parts[step], 1):
            return False
    return True


cdef bint all_within(int64_t limit, const Value* value, Py_ssize_t unit) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(value.count * unit):
        if not -limit <= (<const int64_t*>value.data)[i] <= limit:
            return False
    return True


cdef inline Py_ssize_t size_of_step(const Form* form, const Value* step) noexcept nogil:
    cdef Py_ssize_t part, size = COUNT * form.ragged
    if not form.blob:
        return size + step.count * form.itemsize
    if not form.shaped:
        return COUNT + step.count
    for part in range(step.count):
        size += COUNT + step.parts[part].count
    return size


cdef inline uint8_t* put_step(uint8_t* out, const Form* form, const Value* step) noexcept nogil:
    cdef Py_ssize_t part
    if form.ragged:
        out = put_count(out, step.count)
    if not form.blob:
        return put_numbers(out, form, step.data, step.count)
    if not form.shaped:
        return copy(put_count(out, step.count), step.data, step.count)
    for part in range(step.count):
        out = put_count(out, step.parts[part].count)
        out = copy(out, step.parts[part].data, step.parts[part].count)
    return out


cdef inline uint8_t* put_numbers(
    uint8_t* out, const Form* form, const uint8_t* data, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    if not form.truth:
        return copy(out, data, count * form.itemsize)
    for i in range(count):
        out[i] = data[i] != 0
    return out + count


cdef inline uint8_t* put_count(uint8_t* out, Py_ssize_t count) noexcept nogil:
    cdef uint32_t narrow = <uint32_t>count
    return copy(out, &narrow, COUNT)
