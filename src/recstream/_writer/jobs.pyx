"""The work that a worker thread does for one input, and the joining of the workers' results."""

cimport cython
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.string cimport memcpy

import os

from recstream._failures import BadValue
from recstream._pipeline.line import Halted
from recstream._writer.items import failure_of_fn
from recstream._writer.results import Mark


@cython.final
@cython.no_gc
cdef class Encoded:
    """Records that the thread pool has encoded."""

    def __cinit__(self, Block block not None, tuple notes not None):
        self.block, self.notes = block, notes


@cython.final
cdef class PoolJob(Job):
    """Turns one input into the result of its place in the line."""

    cpdef void hold(self, Py_ssize_t nbytes) except *:
        if nbytes > self.credit:
            self.line.grow(self.place, nbytes - self.credit)
        self.credit = max(0, self.credit - nbytes)

    cpdef void release(self, Py_ssize_t nbytes) except *:
        self.credit += nbytes

    cpdef void converted(self, str change) except *:
        if change not in self.changes:
            self.changes += (change,)

    def __call__(self):
        cost = PLACE_COST
        try:
            result = self.encode(self.given) if self.fn is None else self.call(self.given)
        except Halted:
            return
        except BaseException as error:
            if self.skip and isinstance(error, BadValue):
                result = error.detached()
            else:
                result, cost = error, None  # its traceback keeps the job's memory alive
        self.given = None
        self.heaps.after_job(self.place.cost)
        if isinstance(result, Encoded):
            cost = PLACE_COST + (<Encoded>result).block.capacity
        self.line.fill(self.place, result, cost)

    cdef encode(self, dict checked):
        return self.pack(self.steps.encode(checked, self), checked)

    cdef pack(self, record, dict checked):
        block = Encoder.pack(self.encoder, record, (<object>self).hold, checked is not None)
        if not self.changes:
            return Encoded(block, (None,))
        return Encoded(block, ((self.changes, Steps.source(self.steps, checked)),))

    cdef call(self, item):
        """Calls `fn` on an item of `write_many`, and encodes the resulting record."""
        try:
            try:
                record = self.fn(item)
            except Exception as error:
                raise failure_of_fn(error, item) from error
            if record is None:
                return Mark.FILTERED
            self.encoder = self.binding.encoder or self.binding.bind(record)
            if (schema := self.binding.schema) is not None and schema.pooled:
                self.steps = schema
                return self.encode(Steps.check(self.steps, record))
            return self.pack(record, None)
        except BadValue as problem:
            if problem.source is None and isinstance(item, os.PathLike):
                problem.source = os.fsdecode(item)
            raise


@cython.final
cdef class Joiner:
    """Copies the records that have gathered at the front of the line into one block of `size`.

    Storing a block takes the same number of calls for one record as for many, and those calls need
    the GIL.
    """

    cdef Py_ssize_t size, alignment
    cdef Block block, other  # two blocks, since one may still be being written to the disk

    def __init__(self, size, alignment):
        self.size, self.alignment = size, alignment

    def join(self, Line line not None, Encoded first not None, offset):
        """Joins `first`, the front place's result, with the following results that fit.

        The block is aligned so that a sink can write it without a copy, at `offset` in its file.
        """
        cdef list blocks = [], notes = []
        cdef Py_ssize_t total = 0
        cdef Place place
        cdef Encoded part
        for place in line.places:
            if not isinstance(place.result, Encoded):
                break
            part = place.result
            total += part.block.capacity
            if total > self.size:
                break
            blocks.append(part.block)
            notes += part.notes
        if len(blocks) < 2:
            return first
        if self.block is not None and self.block.views:
            self.block, self.other = self.other, self.block
        if self.block is None or self.block.views:
            self.block = Block(self.size + self.alignment)
        self.block.reset(offset, self.alignment, self.size)
        copy_records(blocks, self.block)
        return Encoded(self.block, tuple(notes))

    def free(self):
        self.block = self.other = None


cdef int copy_records(list blocks, Block out) except -1:
    cdef PyObject** each = PySequence_Fast_ITEMS(blocks)
    cdef Py_ssize_t i, size, count = len(blocks)
    with nogil:
        for i in range(count):
            size = (<Block>each[i]).size
            memcpy(out.tail(), (<Block>each[i]).data, size)
            out.commit(size)
    return 0
