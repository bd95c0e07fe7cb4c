"""Decodes runs of Examples into columns, without creating a Python object for each number.

It accepts only plain records, which match their columns exactly. An `ExampleDecoder` reads any
other record, or reports what is wrong with it.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from recstream._core.decoder cimport ExampleDecoder, Key
from recstream._core.feature cimport Cursor, Feature, Item, next_item
from recstream._core.frame cimport FRAME_HEAD, FRAME_OVERHEAD
from recstream._core.scan cimport payload_length
from recstream._core.shaper cimport Shaper
from recstream._core.wire cimport FIRST, SECOND

import numpy as np

from recstream._failures import BadValue

cnp.import_array()


@cython.final
cdef class Filling:
    """One column of the batch being built: an array if it is `stacked`, and otherwise a list."""

    cdef Shaper shaper
    cdef bint stacked, required
    cdef object stored  # the dtype in which a `Feature` holds the numbers of a stacked column
    cdef Py_ssize_t row_size  # in bytes, with numbers of that dtype
    cdef cnp.ndarray array
    cdef list values
    cdef Py_ssize_t filled  # the last row that has received a value

    def __cinit__(self, Shaper shaper, bint stacked, bint strict):
        self.shaper, self.stacked = shaper, stacked
        self.required = stacked or (strict and not shaper.optional)
        if stacked:
            listed = np.float32 if shaper.tag == SECOND else np.int64
            self.stored = shaper.dtype if shaper.as_bytes else np.dtype(listed)
            self.row_size = shaper.unit * self.stored.itemsize

    cdef int begin(self, Py_ssize_t count) except -1:
        self.filled = -1
        if self.stacked:
            self.array = np.empty((count, *self.shaper.shape), self.stored)
        else:
            self.values = [None] * count
        return 0

    cdef int stack(self, Feature feature, Py_ssize_t row) except -1:
        """Copies the feature into `row` of the array. Returns False if it does not fit."""
        cdef const void* numbers = feature.numbers
        if feature.tag != self.shaper.tag:
            return False
        if self.shaper.as_bytes:
            if feature.count != 1 or len(<bytes>feature.blobs[0]) != self.row_size:
                return False
            numbers = PyBytes_AS_STRING(feature.blobs[0])
        elif feature.count != self.shaper.unit:
            return False
        self.shaper.check_numbers(feature)
        if self.row_size:
            memcpy(cnp.PyArray_BYTES(self.array) + row * self.row_size, numbers, self.row_size)
        return True

    cdef object result(self):
        if not self.stacked:
            return self.values
        return self.array.astype(self.shaper.dtype, copy=False)


@cython.final
cdef class ColumnDecoder:
    """Decodes the same values as `decoder`, but by column.

    The keys in `stacked` name columns of numbers with a fixed shape, which become arrays.
    """

    cdef ExampleDecoder decoder
    cdef list fillings  # indexed by `Shaper.number`
    cdef Py_ssize_t required  # the number of fillings that every record must supply
    cdef object least_size  # the smallest possible frame; each number takes at least a byte

    def __cinit__(self, ExampleDecoder decoder not None, stacked):
        cdef Shaper shaper
        cdef Filling filling
        self.decoder, self.fillings, self.least_size = decoder, [], FRAME_OVERHEAD
        for shaper in decoder.shapers.values():
            if shaper.number != len(self.fillings):
                raise ValueError(f"several columns have the key {shaper.key!r}")
            filling = Filling(shaper, shaper.key in stacked, decoder.strict)
            self.fillings.append(filling)
            self.required += filling.required
            self.least_size += shaper.unit if filling.stacked else 0

    def decode_frames(
        self, bytes data not None, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t count
    ):
        """Decodes the `count` valid frames in `data[start:stop]` into a batch.

        Returns None unless every record is plain.
        """
        cdef const uint8_t* payload
        cdef Py_ssize_t row, length
        cdef Filling filling
        if count * self.least_size > stop - start:
            return None
        for filling in self.fillings:
            filling.begin(count)
        try:
            for row in range(count):
                length = payload_length(data, start)
                payload = <const uint8_t*>PyBytes_AS_STRING(data) + start + FRAME_HEAD
                if not self.fill(Cursor(payload, payload + length), row):
                    return None
                start += FRAME_OVERHEAD + length
        except BadValue:
            return None
        return {filling.shaper.key: filling.result() for filling in self.fillings}

    cdef int fill(self, Cursor message, Py_ssize_t row) except -1:
        """Stores one record in `row` of each column. Returns whether the record is plain."""
        cdef Item part, entry
        cdef Key key
        cdef Filling filling
        cdef Py_ssize_t place = 0, found = 0
        while next_item(&message, &part):
            while (part.tag == FIRST or part.tag == SECOND) and next_item(&part.body, &entry):
                if entry.tag != FIRST:
                    continue
                key = self.decoder.key_of(entry.body, place)
                place += 1
                if key.skipped:
                    continue
                if key.shaper is None or key.shaper.sequence != (part.tag == SECOND):
                    return False
                filling = <Filling>self.fillings[key.shaper.number]
                if not self.put(entry.body, filling, row):
                    return False
                found += filling.required and filling.filled < row
                filling.filled = row
        return found == self.required

    cdef int put(self, Cursor entry, Filling filling, Py_ssize_t row) except -1:
        if filling.stacked:
            self.decoder.load(entry)
            return filling.stack(self.decoder.feature, row)
        if filling.shaper.sequence:
            filling.values[row] = self.decoder.steps_of(entry, filling.shaper)
        else:
            filling.values[row] = self.decoder.value_of(entry, filling.shaper)
        return True
