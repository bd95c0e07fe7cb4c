"""Turns Examples and SequenceExamples into dicts."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t, uint64_t

from recstream._core.feature cimport Cursor, Feature, Item, next_item
from recstream._core.frame cimport FRAME_HEAD, FRAME_OVERHEAD
from recstream._core.scan cimport payload_length
from recstream._core.wire cimport FIRST, SECOND, THIRD

import math

import numpy as np

from recstream._failures import BadValue
from recstream._wording import counted

# Goes before the key of a feature list that the context has too.
LIST_PREFIX = "feature_list/"

cdef dict LIST_NAMES = {FIRST: "bytes", SECOND: "floats", THIRD: "integers"}
# The least that rounds to infinity as a float16.
cdef float HALF_OVERFLOW = 65520


@cython.final
cdef class Shaper:
    """Gives a feature the form of a `Column`."""

    cdef str key
    cdef bint optional, sequence
    cdef uint64_t tag  # of the list that holds it
    cdef object dtype  # None for blobs
    cdef bint text, boolean, half, as_bytes
    cdef int64_t low, high  # for integers
    cdef tuple shape  # of one step; -1 where any length will do
    cdef Py_ssize_t unit  # the number of values or, if that varies, what it is a multiple of
    cdef bint ragged

    def __init__(self, column):
        self.key, self.optional, self.sequence = column.key, column.optional, column.sequence
        self.text, self.boolean = column.dtype == "str", column.dtype == "bool"
        self.half = column.dtype == "float16"
        self.shape = tuple([-1 if length is None else length for length in column.shape])
        self.unit, self.ragged = math.prod(column.fixed_shape), None in column.shape
        self.tag = FIRST
        if column.dtype in ("bytes", "str"):
            return
        self.dtype = np.dtype(column.dtype)
        self.as_bytes = column.as_bytes or column.dtype == "float64"
        if not self.as_bytes:
            self.tag = SECOND if self.dtype.kind == "f" else THIRD
        if self.boolean:
            self.low, self.high = 0, 1
        elif self.tag == THIRD:
            self.low, self.high = np.iinfo(self.dtype).min, min(np.iinfo(self.dtype).max, 2**63 - 1)

    cdef object guessed(self, Feature feature):
        """As it is found, but a scalar if it has one value and was expected to."""
        if feature.count == 1 and not self.shape:
            return self.scalar(feature)
        if feature.tag == 0 and self.dtype is not None:
            return np.empty(0, self.dtype)
        return feature.values()

    cdef object declared(self, Feature feature):
        if feature.tag != self.tag:
            found = LIST_NAMES.get(feature.tag, "no list")
            raise BadValue(f"it holds {found}, not {LIST_NAMES[self.tag]}", self.key)
        if self.as_bytes:
            return self.unpacked(feature.blobs)
        shape = self.shape_of(feature.count)
        if self.tag == THIRD:
            self.check_range(<const int64_t*>feature.numbers, feature.count)
        elif self.half:
            self.check_halves(<const float*>feature.numbers, feature.count)
        if self.text:
            feature.blobs = [self.decoded(blob) for blob in feature.blobs]
        if not shape:
            return self.scalar(feature)
        if self.dtype is not None:
            return feature.values().astype(self.dtype, copy=False).reshape(shape)
        if len(shape) == 1:
            return feature.blobs
        return np.array(feature.blobs, object).reshape(shape).tolist()

    cdef object scalar(self, Feature feature):
        if feature.tag == FIRST:
            return feature.blobs[0]
        if feature.tag == SECOND:
            return (<float*>feature.numbers)[0]
        if self.boolean:
            return (<int64_t*>feature.numbers)[0] != 0
        return (<int64_t*>feature.numbers)[0]

    cdef object unpacked(self, list blobs):
        if len(blobs) != 1 or len(blobs[0]) % self.dtype.itemsize:
            raise BadValue(f"it is not one bytes value that holds {self.dtype}", self.key)
        array = np.frombuffer(blobs[0], self.dtype)
        array = array.reshape(self.shape_of(array.size))
        return array.copy() if self.shape else array.item()

    cdef tuple shape_of(self, Py_ssize_t count):
        if self.ragged and self.unit and count % self.unit == 0:
            return (count // self.unit, *self.shape[1:])
        if count == self.unit:
            return (0, *self.shape[1:]) if self.ragged else self.shape
        values = counted(count, "value")
        raise BadValue(f"it has {values}, which is not shape {self.shape}", self.key)

    cdef int check_range(self, const int64_t* numbers, Py_ssize_t count) except -1:
        cdef Py_ssize_t i
        for i in range(count):
            if not self.low <= numbers[i] <= self.high:
                raise BadValue(f"it holds {numbers[i]}, which is no {self.dtype}", self.key)
        return 0

    cdef int check_halves(self, const float* numbers, Py_ssize_t count) except -1:
        cdef Py_ssize_t i
        for i in range(count):
            if HALF_OVERFLOW <= fabs(numbers[i]) < INFINITY:
                raise BadValue(f"it holds {numbers[i]}, which is no float16", self.key)
        return 0

    cdef str decoded(self, bytes blob):
        try:
            return blob.decode("utf-8")
        except UnicodeDecodeError:
            raise BadValue("it is not UTF-8 text", self.key) from None


@cython.final
cdef class ExampleDecoder:
    """For one thread at a time. Whatever is wrong with a payload raises `BadValue`.

    If `strict`, a record must have the columns and no others. If not, they are guesses: they
    give the order of the keys, and say which values are scalars.
    """

    cdef dict shapers
    cdef bint strict
    cdef Feature feature

    def __cinit__(self, columns, bint strict):
        self.shapers = {column.key: Shaper(column) for column in columns}
        self.strict = strict
        self.feature = Feature()

    def survey(self, bytes payload not None):
        """The context's values by key, and the feature lists' steps."""
        cdef const uint8_t* data = <const uint8_t*>PyBytes_AS_STRING(payload)
        cdef dict context = {}, lists = {}
        self.parse(Cursor(data, data + len(payload)), context, lists)
        return context, lists

    def decode_frames(self, bytes data not None, Py_ssize_t start, Py_ssize_t stop, list records):
        """Adds to `records` for each sound frame in `data[start:stop]`, up to a bad payload."""
        cdef const uint8_t* payload
        cdef Py_ssize_t length
        while start < stop:
            length = payload_length(data, start)
            payload = <const uint8_t*>PyBytes_AS_STRING(data) + start + FRAME_HEAD
            records.append(self.decode(Cursor(payload, payload + length)))
            start += FRAME_OVERHEAD + length

    cdef dict decode(self, Cursor message):
        cdef dict found = {}, lists = {}, record = {}
        cdef Shaper shaper
        self.parse(message, found, lists)
        for key, steps in lists.items():
            while key in found:
                key = LIST_PREFIX + key
            found[key] = steps
        for shaper in self.shapers.values():
            value = found.get(shaper.key)
            if value is not None:
                record[shaper.key] = value
            elif self.strict and not shaper.optional:
                raise BadValue("it is missing", shaper.key)
        if len(record) < len(found):
            record.update(found)
        return record

    cdef int parse(self, Cursor message, dict context, dict lists) except -1:
        cdef Item part, entry
        while next_item(&message, &part):
            while (part.tag == FIRST or part.tag == SECOND) and next_item(&part.body, &entry):
                if entry.tag != FIRST:
                    continue
                key = key_of(entry.body)
                if part.tag == FIRST:
                    context[key] = self.value_of(entry.body, self.shaper(key, False))
                else:
                    lists[key] = self.steps_of(entry.body, self.shaper(key, True))
        return 0

    cdef Shaper shaper(self, str key, bint sequence):
        cdef Shaper shaper = self.shapers.get(key)
        if shaper is not None and shaper.sequence == sequence:
            return shaper
        if self.strict:
            raise BadValue(f"no such {'sequence' if sequence else 'field'} is declared", key)
        return None

    cdef object value_of(self, Cursor entry, Shaper shaper):
        cdef Item item
        self.feature.clear()
        while next_item(&entry, &item):
            if item.tag == SECOND:
                self.feature.merge(item.body)
        return self.shaped(shaper)

    cdef list steps_of(self, Cursor entry, Shaper shaper):
        cdef Item item, step
        cdef list steps = []
        while next_item(&entry, &item):
            while item.tag == SECOND and next_item(&item.body, &step):
                if step.tag == FIRST:
                    self.feature.clear()
                    self.feature.merge(step.body)
                    steps.append(self.shaped(shaper))
        return steps

    cdef object shaped(self, Shaper shaper):
        if shaper is None:
            return self.feature.values()
        return shaper.declared(self.feature) if self.strict else shaper.guessed(self.feature)


cdef str key_of(Cursor entry):
    cdef Item item
    cdef str key = ""
    while next_item(&entry, &item):
        if item.tag != FIRST:
            continue
        try:
            key = PyUnicode_DecodeUTF8(<char*>item.body.at, item.body.end - item.body.at, NULL)
        except UnicodeDecodeError:
            raise BadValue("a key in it is not UTF-8 text") from None
    return key
