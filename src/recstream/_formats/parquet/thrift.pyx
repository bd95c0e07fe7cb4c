"""Thrift's compact protocol, in which Parquet's footers and page headers are written.

A struct is read one level at a time, as a dict from field number to `(kind, start, stop, number)`.
The value's bytes are `data[start:stop]`, and `number` is the value if it is an integer. Reading
raises `EOFError` if the data ends too soon, and `ValueError` if it is not valid Thrift.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

cdef enum Kind:
    TRUE = 1
    FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID

cdef enum:
    DEEPEST = 32
    LONG_LIST = 15  # a list's first byte holds any smaller length


@cython.final
cdef class Cursor:
    cdef bytes data
    cdef Py_ssize_t at

    def __cinit__(self, bytes data not None, Py_ssize_t at):
        if not 0 <= at <= len(data):
            raise EOFError
        self.data, self.at = data, at

    cdef inline int advance(self, uint64_t size) except -1:
        if size > <uint64_t>(len(self.data) - self.at):
            raise EOFError
        self.at += size
        return 0

    cdef inline int byte(self) except -1:
        self.advance(1)
        return (<const uint8_t*>self.data)[self.at - 1]

    cdef uint64_t varint(self) except? 0:
        cdef uint64_t number = 0
        cdef int shift, byte
        for shift in range(0, 70, 7):
            byte = self.byte()
            number |= <uint64_t>(byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("a number has over ten bytes")

    cdef int64_t zigzag(self) except? 0:
        cdef uint64_t number = self.varint()
        return <int64_t>(number >> 1) ^ -<int64_t>(number & 1)

    cdef int skip(self, int kind, int depth) except -1:
        if depth > DEEPEST:
            raise ValueError("it is nested too deep")
        if kind == STRUCT:
            return self.members(None, depth + 1)
        if kind == LIST or kind == SET:
            return self.items(None, depth + 1)
        if kind == BINARY:
            return self.advance(self.varint())
        if I16 <= kind <= I64:
            self.varint()
            return 0
        if kind == MAP or not TRUE <= kind <= UUID:  # Parquet has no maps
            raise ValueError("a value has an unknown type")
        return self.advance(8 if kind == DOUBLE else 16 if kind == UUID else 1)

    cdef int members(self, dict found, int depth) except -1:
        cdef int64_t number, field = 0
        cdef Py_ssize_t start
        cdef int head, kind
        while head := self.byte():
            kind, field = head & 0xF, field + (head >> 4) if head >> 4 else self.zigzag()
            if not 0 <= field < 256:
                raise ValueError("a field has a number that Parquet does not use")
            start, number = self.at, 0
            if I16 <= kind <= I64:
                number = self.zigzag()
            elif kind != TRUE and kind != FALSE:
                self.skip(kind, depth)
            if found is not None:
                found[field] = kind, start, self.at, number
        return 0

    cdef int items(self, list starts, int depth) except -1:
        cdef int head = self.byte()
        cdef uint64_t left = self.varint() if head >> 4 == LONG_LIST else head >> 4
        while left:  # each item takes at least a byte, so the loop ends
            if starts is not None:
                starts.append(self.at)
            self.skip(head & 0xF, depth)
            left -= 1
        return 0


def struct_at(bytes data, Py_ssize_t start):
    """Returns the members of the struct at `start`, and its end offset."""
    cdef Cursor cursor = Cursor(data, start)
    members = {}
    cursor.members(members, 0)
    return members, cursor.at


def items_at(bytes data, Py_ssize_t start):
    """Returns the start offset of each item of the list at `start`."""
    starts = []
    Cursor(data, start).items(starts, 0)
    return starts


def packed_struct(bytes data, dict members, dict changes):
    """Re-encodes a struct of `data`.

    `changes` maps a field number to new bytes, or None to omit it.
    """
    parts, last = [], 0
    for field, (kind, start, stop, _) in members.items():
        if (value := changes.get(field, data[start:stop])) is not None:
            if 0 < field - last < 16:
                parts += [bytes([field - last << 4 | kind]), value]
            else:
                parts += [bytes([kind]), packed_number(field), value]
            last = field
    return b"".join(parts) + b"\0"


def packed_number(int64_t number):
    """Encodes a non-negative integer."""
    return packed_varint(<uint64_t>number << 1)


def list_head(Py_ssize_t count):
    """Encodes the header of a list of `count` structs."""
    if count < LONG_LIST:
        return bytes([count << 4 | STRUCT])
    return bytes([LONG_LIST << 4 | STRUCT]) + packed_varint(count)


cdef bytes packed_varint(uint64_t number):
    cdef uint8_t[10] out
    cdef int size = 0
    while number >= 0x80:
        out[size] = <uint8_t>number | 0x80
        size, number = size + 1, number >> 7
    out[size] = <uint8_t>number
    return out[:size + 1]
