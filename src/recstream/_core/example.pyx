"""Encodes a record as an Example or a SequenceExample, or passes a payload through unchanged."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from recstream._core.block cimport Block
from recstream._core.buffers cimport LARGE_RECORD
from recstream._core.encoder cimport Encoder
from recstream._core.frame cimport FRAME_HEAD, FRAME_OVERHEAD, seal_frame
from recstream._core.packed cimport packed_size, put_packed
from recstream._core.values cimport ABSENT, INT64, Kind, Slot, Value, is_blob, is_integer
from recstream._core.wire cimport FIRST, SECOND, THIRD, put_head, put_varint, varint_size, wrapped

LARGEST_EXAMPLE = 2**31 - 1


cdef enum:
    SHORT_OVERHEAD = 10  # five tags and five lengths


cdef enum Form:
    PACKED  # numbers, as one packed run
    BLOB  # one bytes value
    BLOBS  # a bytes value for each part


# One entry of a Features or FeatureLists map.
cdef struct Entry:
    const uint8_t* key  # the slot's key keeps it alive
    Py_ssize_t key_size
    Py_ssize_t index  # the position of its value in the row
    bint sequence
    Form form
    Kind kind
    uint8_t list_tag  # BytesList, FloatList or Int64List
    Py_ssize_t unit  # for a BLOB, the bytes per unit of the value's `count`
    Py_ssize_t step_size, step_bytes  # for steps that are stored contiguously


cdef class MessageEncoder(Encoder):
    """Wraps each record in a TFRecord frame or, given a `margin`, puts that many zeros before it.
    """

    cdef bint framed
    cdef Py_ssize_t head, overhead  # the bytes added before a record, and the bytes added in all

    def __init__(self, slots, conform, size_t margin=0):
        Encoder.__init__(self, slots, conform)
        self.framed = not margin
        self.head, self.overhead = margin or FRAME_HEAD, margin or FRAME_OVERHEAD

    @cython.final
    cdef inline void seal(self, uint8_t* out, Py_ssize_t length) noexcept nogil:
        if self.framed:
            seal_frame(out, length)
        else:
            memset(out, 0, self.head)


@cython.final
cdef class PayloadEncoder(MessageEncoder):
    """Treats each record as the value of the encoder's only slot."""

    cdef int gather(self, Value* row, object record) except -1:
        return (<Slot>self.slots[0]).fill(row, record)

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        return self.overhead + row.count

    cdef bint append_plain(self, Block block, object record) except -1:
        cdef Value row
        if type(record) is not bytes:
            return False
        row.data, row.count = <const uint8_t*>PyBytes_AS_STRING(record), PyBytes_GET_SIZE(record)
        cdef Py_ssize_t size = self.size_of(&row)
        if size >= LARGE_RECORD or not block.has_room(size):
            return False
        self.emit(&row, block.tail(), size)
        block.commit(size)
        return True

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        put_bytes(out + self.head, row.data, row.count)
        self.seal(out, row.count)
        return True


@cython.final
cdef class ExampleEncoder(MessageEncoder):
    """Writes keys in sorted order, so that the bytes do not depend on the order of the schema."""

    cdef Entry* entries  # the context's entries, followed by those of the sequences
    cdef Py_ssize_t context_count, count

    def __init__(self, slots, conform, margin=0):
        cdef Slot slot
        MessageEncoder.__init__(self, slots, conform, margin)
        self.largest = self.overhead + LARGEST_EXAMPLE
        self.too_large = (
            "it takes {:,} bytes, and an Example must stay under 2 GiB; "
            "split it into several records"
        )
        self.entries = <Entry*>PyMem_Calloc(len(self.slots), sizeof(Entry))
        if self.entries == NULL:
            raise MemoryError()
        order = [(slot.sequence, slot.key, index) for index, slot in enumerate(self.slots)]
        for sequence, _, index in sorted(order):
            describe(&self.entries[self.count], self.slots[index], index)
            self.count += 1
            self.context_count += not sequence

    def __dealloc__(self):
        PyMem_Free(self.entries)

    cdef Py_ssize_t size_of(self, Value* row) noexcept nogil:
        cdef Py_ssize_t i, size
        for i in range(self.count):
            measure_value(&self.entries[i], &row[self.entries[i].index])
        size = wrapped(self.map_size(row, 0, self.context_count))
        if self.context_count < self.count:
            size += wrapped(self.map_size(row, self.context_count, self.count))
        return self.overhead + size

    cdef bint emit(self, Value* row, uint8_t* out, Py_ssize_t size) noexcept nogil:
        cdef uint8_t* end = self.put_map(out + self.head, FIRST, row, 0, self.context_count)
        if end != NULL and self.context_count < self.count:
            end = self.put_map(end, SECOND, row, self.context_count, self.count)
        if end == NULL:
            return False
        self.seal(out, size - self.overhead)
        return True

    cdef Py_ssize_t map_size(self, Value* row, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, size = 0
        for i in range(start, stop):
            size += row[self.entries[i].index].outer_size
        return size

    cdef uint8_t* put_map(
        self, uint8_t* out, uint8_t tag, Value* row, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const Entry* entry
        out = put_head(out, tag, self.map_size(row, start, stop))
        for i in range(start, stop):
            entry = &self.entries[i]
            if out != NULL and row[entry.index].count != ABSENT:
                out = put_entry(out, entry, &row[entry.index])
        return out


cdef int describe(Entry* entry, Slot slot, Py_ssize_t index) except -1:
    entry.key = <const uint8_t*>PyUnicode_AsUTF8AndSize(slot.key, &entry.key_size)
    entry.index = index
    entry.sequence = slot.sequence
    entry.kind = slot.kind
    entry.step_size, entry.step_bytes = slot.step_size, slot.step_size * slot.itemsize
    if is_blob(slot.kind):
        entry.form, entry.list_tag, entry.unit = (BLOBS if slot.ndim else BLOB), FIRST, 1
    elif slot.as_bytes:
        entry.form, entry.list_tag, entry.unit = BLOB, FIRST, slot.itemsize
    else:
        entry.form, entry.list_tag = PACKED, (THIRD if is_integer(slot.kind) else SECOND)
    return 0


# Measuring stores the one length that is slow to compute in `size`: the length of a FeatureList, a
# packed run, a single blob or a list of blobs. The enclosing lengths are derived from it.
# `outer_size` is the size of the whole entry.

cdef inline void measure_value(const Entry* entry, Value* value) noexcept nogil:
    cdef Py_ssize_t i
    cdef Value step
    if value.count == ABSENT:
        value.outer_size = 0
        return
    if entry.sequence:
        value.size = 0
        for i in range(value.count):
            if value.parts != NULL:
                measure_feature(entry, &value.parts[i])
            value.size += wrapped(feature_size(entry, measured_step(entry, value, i, &step)))
    else:
        measure_feature(entry, value)
    if is_short(entry, value):
        value.outer_size = SHORT_OVERHEAD + entry.key_size + value.size
    else:
        value.outer_size = wrapped(entry_size(entry, value))


cdef inline const Value* measured_step(
    const Entry* entry, const Value* value, Py_ssize_t index, Value* room
) noexcept nogil:
    """Returns step `index`. A step without a `Value` of its own is measured again, in `room`."""
    if value.parts != NULL:
        return &value.parts[index]
    room.data, room.count = value.data + index * entry.step_bytes, entry.step_size
    measure_feature(entry, room)
    return room


cdef inline bint is_short(const Entry* entry, const Value* value) noexcept nogil:
    """Whether the entry has one run of bytes, and each of its lengths takes one byte."""
    return (
        not entry.sequence
        and entry.form != BLOBS
        and 0 < value.size < 0x80 - SHORT_OVERHEAD - entry.key_size
    )


cdef inline void measure_feature(const Entry* entry, Value* value) noexcept nogil:
    cdef Py_ssize_t i
    if is_one_int64(entry, value):
        value.size = varint_size(<uint64_t>value.scalar)
    elif entry.form == PACKED:
        value.size = packed_size(entry.kind, value)
    elif entry.form == BLOB:
        value.size = value.count * entry.unit
    else:
        value.size = 0
        for i in range(value.count):
            value.size += wrapped(value.parts[i].count)


cdef inline bint is_one_int64(const Entry* entry, const Value* value) noexcept nogil:
    return entry.form == PACKED and entry.kind == INT64 and value.data == <uint8_t*>&value.scalar


cdef inline Py_ssize_t list_size(const Entry* entry, const Value* value) noexcept nogil:
    if entry.form == BLOBS or (entry.form == PACKED and value.count == 0):
        return value.size
    return wrapped(value.size)


cdef inline Py_ssize_t feature_size(const Entry* entry, const Value* value) noexcept nogil:
    return wrapped(list_size(entry, value))


cdef inline Py_ssize_t entry_size(const Entry* entry, const Value* value) noexcept nogil:
    cdef Py_ssize_t held = value.size if entry.sequence else feature_size(entry, value)
    return wrapped(entry.key_size) + wrapped(held)


# Each `put` function returns the end of what it wrote. It returns NULL if the encoded size of the
# numbers has changed since they were measured.

cdef inline uint8_t* put_entry(uint8_t* out, const Entry* entry, const Value* value) noexcept nogil:
    if is_short(entry, value):
        return put_short_entry(out, entry, value)
    out = put_head(out, FIRST, entry_size(entry, value))
    out = put_blob(out, entry.key, entry.key_size)
    if not entry.sequence:
        return put_feature(out, SECOND, entry, value)
    return put_steps(put_head(out, SECOND, value.size), entry, value)


cdef inline uint8_t* put_steps(uint8_t* out, const Entry* entry, const Value* value) noexcept nogil:
    cdef Py_ssize_t i
    cdef Value room
    cdef const Value* step
    cdef uint8_t* end = out + value.size
    for i in range(value.count):
        step = measured_step(entry, value, i, &room)
        if out == NULL or wrapped(feature_size(entry, step)) > end - out:
            return NULL
        out = put_feature(out, FIRST, entry, step)
    return out if out == end else NULL


cdef inline uint8_t* put_short_entry(
    uint8_t* out, const Entry* entry, const Value* value
) noexcept nogil:
    cdef Py_ssize_t size = value.size
    out[0], out[1], out[2], out[3] = FIRST, value.outer_size - 2, FIRST, entry.key_size
    out = put_bytes(out + 4, entry.key, entry.key_size)
    out[0], out[1], out[2], out[3] = SECOND, size + 4, entry.list_tag, size + 2
    out[4], out[5] = FIRST, size
    if is_one_int64(entry, value):
        return put_varint(out + 6, <uint64_t>value.scalar)
    if entry.form == BLOB:
        return put_bytes(out + 6, value.data, size)
    return put_packed(out + 6, entry.kind, value)


cdef inline uint8_t* put_feature(
    uint8_t* out, uint8_t tag, const Entry* entry, const Value* value
) noexcept nogil:
    cdef Py_ssize_t i, size = list_size(entry, value)
    out = put_head(put_head(out, tag, wrapped(size)), entry.list_tag, size)
    if entry.form == BLOB:
        return put_blob(out, value.data, value.size)
    if entry.form == BLOBS:
        for i in range(value.count):
            out = put_blob(out, value.parts[i].data, value.parts[i].count)
    elif value.count:
        out = put_packed(put_head(out, FIRST, value.size), entry.kind, value)
    return out


cdef inline uint8_t* put_blob(uint8_t* out, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    return put_bytes(put_head(out, FIRST, size), data, size)


cdef inline uint8_t* put_bytes(uint8_t* out, const uint8_t* data, Py_ssize_t size) noexcept nogil:
    if size:
        memcpy(out, data, size)
    return out + size
