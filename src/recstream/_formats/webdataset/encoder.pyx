"""Encodes a record as the tar members of a sample. The key is added to their names later."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from recstream._core.encoder cimport Encoder
from recstream._core.values cimport ABSENT, INT64, TEXT, UINT64, Kind, Slot, Value, is_blob
from recstream._formats.webdataset.headers cimport BLOCK, padded, put_header
from recstream._formats.webdataset.text cimport (
    Out, put, put_base64, put_byte, put_number, put_string
)

import json
from math import prod

from recstream._failures import BadValue
from recstream._formats.webdataset import headers
from recstream._formats.webdataset.members import gathering_member, members_of, npy_header
from recstream._formats.webdataset.suffixes import check_for


cdef enum Form:
    BLOB, NUMBER, ARRAY, ENTRY


cdef dict FORMS = {"blob": BLOB, "number": NUMBER, "array": ARRAY, "entry": ENTRY}


cdef struct Bytes:
    const uint8_t* data
    Py_ssize_t size


# How one column is stored.
cdef struct Plan:
    Form form
    Kind kind
    bint sequence
    int ndim
    const Py_ssize_t* shape  # the slot's
    Py_ssize_t itemsize
    Py_ssize_t row_size  # the number of values for each index along the first axis of `shape`
    Py_ssize_t step_size
    Bytes label  # a member's blank header, or an entry's key and colon
    Bytes before, after  # the parts that `npy_header` returns
    Py_ssize_t npy_size


@cython.final
cdef class SampleEncoder(Encoder):
    """Encodes samples. The same function measures and writes, so the two always agree."""

    cdef Plan* plans
    cdef Py_ssize_t count
    cdef Bytes gathering  # the blank header of the JSON member, if there is one
    cdef list kept  # keeps alive the bytes that `plans` and `gathering` point into
    cdef list checks  # (index, check function) for each blob that loaders would decode
    cdef Py_ssize_t limit

    def __init__(self, slots, conform, columns):
        Encoder.__init__(self, slots, conform)
        members, self.kept, self.checks = members_of(columns), [], []
        self.plans = <Plan*>PyMem_Calloc(len(self.slots), sizeof(Plan))
        if self.plans == NULL:
            raise MemoryError()
        for slot, column, member in zip(self.slots, columns, members, strict=True):
            self.describe(&self.plans[self.count], slot, column, member)
            if member.form == "blob" and (check := check_for(member.name, column.dtype)):
                self.checks.append((self.count, check))
            self.count += 1
        if name := gathering_member(columns, members):
            self.gathering = self.keep(headers.blank_header(name, False))
        self.limit = headers.LARGEST_MEMBER
        # A batch calls `measure` only for rows larger than `largest`, and the checks must see every
        # row.
        self.largest = 0 if self.checks else self.limit

    def __dealloc__(self):
        PyMem_Free(self.plans)

    cdef Bytes keep(self, bytes data) except *:
        self.kept.append(data)
        return Bytes(data, len(data))

    cdef int describe(self, Plan* plan, Slot slot, column, member) except -1:
        plan.form, plan.kind, plan.sequence = FORMS[member.form], slot.kind, slot.sequence
        plan.ndim, plan.shape, plan.step_size = slot.ndim, slot.shape, slot.step_size
        plan.itemsize = 1 if is_blob(slot.kind) else slot.itemsize
        plan.row_size = min(prod(column.shape[1:]), 2**62)
        if plan.form == ENTRY:
            plan.label = self.keep(json.dumps(member.name, ensure_ascii=False).encode() + b":")
        else:
            plan.label = self.keep(headers.blank_header(member.name, member.is_chosen))
        if plan.form == ARRAY:
            before, after, plan.npy_size = npy_header(column)
            plan.before, plan.after = self.keep(before), self.keep(after)
        return 0

    cdef Py_ssize_t measure(self, Value* row) except -1:
        cdef Py_ssize_t index, size = self.size_of(row)
        if size > self.limit:
            raise BadValue(
                f"it takes {size:,} bytes, and a sample must stay under 8 GiB; "
                "split it into several records"
            )
        for index, check in self.checks:
            if row[index].count != ABSENT and (reason := check(row[index].data[:row[index].count])):
                raise BadValue(reason, (<Slot>self.slots[index]).key)
        return size

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        cdef Out out = Out(NULL, 0, 0)
        self.put_sample(&out, row)
        return out.size

    cdef bint emit(self, Value* row, uint8_t* data, Py_ssize_t size) noexcept nogil:
        cdef Out out = Out(data, 0, size)
        self.put_sample(&out, row)
        return out.size == size

    cdef void put_sample(self, Out* out, const Value* row) noexcept nogil:
        cdef Py_ssize_t i, start
        cdef const Plan* plan
        for i in range(self.count):
            plan = &self.plans[i]
            if plan.form == ENTRY or row[i].count == ABSENT:
                continue
            start = out.size = out.size + BLOCK
            if plan.form == BLOB:
                put(out, row[i].data, row[i].count)
            elif plan.form == NUMBER:
                put_number(out, plan.kind, row[i].data)
            else:
                put_npy(out, plan, &row[i])
            end_member(out, plan.label.data, start)
        if self.gathering.size:
            start = out.size = out.size + BLOCK
            self.put_entries(out, row)
            end_member(out, self.gathering.data, start)

    cdef void put_entries(self, Out* out, const Value* row) noexcept nogil:
        cdef Py_ssize_t i, found = 0
        put_byte(out, c"{")
        for i in range(self.count):
            if self.plans[i].form == ENTRY and row[i].count != ABSENT:
                put_comma(out, found)
                put(out, self.plans[i].label.data, self.plans[i].label.size)
                put_entry(out, &self.plans[i], &row[i])
                found += 1
        put_byte(out, c"}")


@cython.final
cdef class WholeEncoder(Encoder):
    """Treats each record as the finished tar members of a sample, in one slot of bytes."""

    cdef int gather(self, Value* row, object record) except -1:
        return (<Slot>self.slots[0]).fill(row, record)

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        return row.count

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        memcpy(out, row.data, size)
        return True


cdef inline void end_member(Out* out, const uint8_t* blank, Py_ssize_t start) noexcept nogil:
    """Pads a member whose data began at `start`, and writes its header in the room before that."""
    cdef Py_ssize_t size = out.size - start
    fill(out, 0, start + padded(size))
    if out.size <= out.room:
        put_header(out.data + start - BLOCK, blank, size)


cdef inline void fill(Out* out, uint8_t byte, Py_ssize_t end) noexcept nogil:
    if end <= out.room:
        memset(out.data + out.size, byte, end - out.size)
    out.size = end


cdef void put_npy(Out* out, const Plan* plan, const Value* value) noexcept nogil:
    cdef Py_ssize_t i, end = out.size + plan.npy_size
    cdef int64_t length = value.count if plan.sequence else value.count // plan.row_size
    put(out, plan.before.data, plan.before.size)
    if plan.after.size:
        put_number(out, INT64, &length)
        put(out, plan.after.data, plan.after.size)
    fill(out, c" ", end - 1)
    put_byte(out, c"\n")
    if not plan.sequence:
        put(out, value.data, value.count * plan.itemsize)
    elif value.parts == NULL:
        put(out, value.data, value.count * plan.step_size * plan.itemsize)
    else:
        for i in range(value.count):
            put(out, value.parts[i].data, plan.step_size * plan.itemsize)


cdef inline void put_comma(Out* out, Py_ssize_t index) noexcept nogil:
    if index:
        put_byte(out, c",")


cdef void put_entry(Out* out, const Plan* plan, const Value* value) noexcept nogil:
    cdef Py_ssize_t i
    cdef Value step
    if not plan.sequence:
        put_nested(out, plan, value, 0, 0, value.count)
        return
    put_byte(out, c"[")
    for i in range(value.count):
        put_comma(out, i)
        if value.parts != NULL:
            step = value.parts[i]
        else:
            step.data, step.count = value.data + i * plan.step_size * plan.itemsize, plan.step_size
        put_nested(out, plan, &step, 0, 0, step.count)
    put_byte(out, c"]")


cdef void put_nested(
    Out* out, const Plan* plan, const Value* value, int axis, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Writes `count` values from index `first` on, in a nested list for each remaining axis."""
    cdef Py_ssize_t i, each
    if axis < plan.ndim:
        each = count // plan.shape[axis] if axis else plan.row_size
        put_byte(out, c"[")
        for i in range(count // each):
            put_comma(out, i)
            put_nested(out, plan, value, axis + 1, first + i * each, each)
        put_byte(out, c"]")
    elif plan.kind == UINT64:  # quoted, because Hugging Face fails on numbers from 2**63 on
        put_byte(out, c'"')
        put_number(out, UINT64, value.data + first * plan.itemsize)
        put_byte(out, c'"')
    elif not is_blob(plan.kind):
        put_number(out, plan.kind, value.data + first * plan.itemsize)
    else:
        if axis:
            value = &value.parts[first]
        if plan.kind == TEXT:
            put_string(out, value.data, value.count)
        else:
            put_base64(out, value.data, value.count)
