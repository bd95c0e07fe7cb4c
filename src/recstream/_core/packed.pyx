"""Encodes numbers of any width as the packed values of an Int64List or a FloatList."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from recstream._core.values cimport (
    BOOL, FLOAT16, FLOAT32, INT8, INT16, INT32, UINT8, UINT16, UINT32, from_half
)
from recstream._core.wire cimport LONGEST_VARINT, put_varint, varint_size


ctypedef fused integer:
    uint8_t
    uint16_t
    uint32_t
    int8_t
    int16_t
    int32_t
    int64_t


cdef Py_ssize_t packed_size(Kind kind, const Value* value) noexcept nogil:
    if kind == FLOAT32 or kind == FLOAT16:
        return 4 * value.count
    if kind == BOOL:
        return value.count
    if kind == UINT8:
        return varints_size(<const uint8_t*>value.data, value.count)
    if kind == UINT16:
        return varints_size(<const uint16_t*>value.data, value.count)
    if kind == UINT32:
        return varints_size(<const uint32_t*>value.data, value.count)
    if kind == INT8:
        return varints_size(<const int8_t*>value.data, value.count)
    if kind == INT16:
        return varints_size(<const int16_t*>value.data, value.count)
    if kind == INT32:
        return varints_size(<const int32_t*>value.data, value.count)
    return varints_size(<const int64_t*>value.data, value.count)


cdef uint8_t* put_packed(uint8_t* out, Kind kind, const Value* value) noexcept nogil:
    """Writes the `value.size` bytes that `packed_size` measured. Returns NULL if that size changed.
    """
    cdef uint8_t* end = out + value.size
    cdef Py_ssize_t i
    cdef float single
    if kind == FLOAT32:
        memcpy(out, value.data, value.size)
    elif kind == FLOAT16:
        for i in range(value.count):
            single = <float>from_half((<const uint16_t*>value.data)[i])
            memcpy(out + 4 * i, &single, 4)
    elif kind == BOOL:
        for i in range(value.count):
            out[i] = value.data[i] != 0
    elif kind == UINT8:
        return put_varints(out, end, <const uint8_t*>value.data, value.count)
    elif kind == UINT16:
        return put_varints(out, end, <const uint16_t*>value.data, value.count)
    elif kind == UINT32:
        return put_varints(out, end, <const uint32_t*>value.data, value.count)
    elif kind == INT8:
        return put_varints(out, end, <const int8_t*>value.data, value.count)
    elif kind == INT16:
        return put_varints(out, end, <const int16_t*>value.data, value.count)
    elif kind == INT32:
        return put_varints(out, end, <const int32_t*>value.data, value.count)
    else:
        return put_varints(out, end, <const int64_t*>value.data, value.count)
    return end


cdef inline Py_ssize_t varints_size(const integer* numbers, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, size = 0
    for i in range(count):
        if integer is uint8_t:
            size += 1 + (numbers[i] >> 7)
        else:
            size += varint_size(<uint64_t><int64_t>numbers[i])
    return size


cdef inline uint8_t* put_varints(
    uint8_t* out, uint8_t* end, const integer* numbers, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t number
    for i in range(count):
        number = <uint64_t><int64_t>numbers[i]
        if end - out < LONGEST_VARINT:
            if end - out < varint_size(number):
                return NULL
        elif integer is uint8_t:
            # Pixels are above and below 128 at random, which a branch would mispredict.
            out[0] = <uint8_t>number
            out[1] = 1
            out += 1 + (number >> 7)
            continue
        out = put_varint(out, number)
    return out if out == end else NULL
