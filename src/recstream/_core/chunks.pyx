"""Reads an HDF5 dataset's rows directly, from the chunk addresses that the HDF5 library found."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from recstream._core.buffers cimport LARGE_FOR_THE_DISK
from recstream._core.opened cimport Opened

import math

from recstream._core.opened import Declined


cdef class Rows:
    """A dataset of `count` rows, each an array with the given dtype and shape."""

    def __init__(self, dtype, tuple shape, count, places):
        self.dtype, self.shape, self.count, self.places = dtype, shape, count, places
        self.row_size = dtype.itemsize * math.prod(shape)
        if dtype.hasobject or self.row_size <= 0 or self.places.shape[1] != 2 or not len(places):
            raise ValueError("rows need a plain type, a size and a place")

    cdef int fill(self, Opened file, Runs runs, char* out) except -1 nogil:
        """Reads `runs` into `out`. The caller has checked that the rows exist and fit `out`."""
        raise NotImplementedError


@cython.final
cdef class Extents(Rows):
    """Rows stored contiguously and unfiltered. `places` has each extent's first row and address."""

    cdef int fill(self, Opened file, Runs runs, char* out) except -1 nogil:
        cdef Py_ssize_t run, low, high, middle, last = self.places.shape[0] - 1
        cdef int64_t row, stop, count
        for run in range(runs.count):
            row = runs.starts[run]
            stop, low, high = row + runs.length, 0, last
            while low < high:
                middle = (low + high + 1) // 2
                if self.places[middle, 0] <= row:
                    low = middle
                else:
                    high = middle - 1
            while row < stop:
                count = (stop if low == last else min(stop, self.places[low + 1, 0])) - row
                file.read_into(
                    out,
                    count * self.row_size,
                    self.places[low, 1] + (row - self.places[low, 0]) * self.row_size,
                )
                out, row, low = out + count * self.row_size, row + count, low + 1
        return 0


@cython.final
cdef class Tiles(Rows):
    """Rows stored in chunks that are filtered, or that hold only a part of each row.

    `places` has two numbers for each chunk. The first is its address. The second is its stored
    size, with its filter mask in the upper 32 bits.
    """

    def __init__(self, dtype, tuple shape, count, places, tuple chunk_shape, chunks):
        Rows.__init__(self, dtype, shape, count, places)
        if len(chunk_shape) != 1 + len(shape) or min(chunk_shape) < 1 or len(shape) >= MOST_AXES:
            raise ValueError("the chunks do not fit the rows")
        sides, chunk_sides = [count, *shape], list(chunk_shape)
        self.whole_rows = chunk_shape[1:] == shape
        for axis in range(len(shape), 1, -1):  # merges each unsplit last axis into the previous one
            if sides[axis] != chunk_sides[axis]:
                break
            sides[axis - 1] *= sides.pop()
            chunk_sides[axis - 1] *= chunk_sides.pop()
        self.chunks, self.axes, self.item_size = chunks, len(sides), dtype.itemsize
        self.chunk_items, self.band_chunks = math.prod(chunk_shape), 1
        for axis in range(self.axes):
            self.sides[axis], self.chunk_sides[axis] = sides[axis], chunk_sides[axis]
            self.steps[axis] = math.prod(sides[axis + 1:])
            self.chunk_steps[axis] = math.prod(chunk_sides[axis + 1:])
            if axis:
                self.band_chunks *= -(-sides[axis] // chunk_sides[axis])
        if len(places) != -(-count // chunk_shape[0]) * self.band_chunks:
            raise ValueError("each chunk needs a place")

    cdef int fill(self, Opened file, Runs runs, char* out) except -1 nogil:
        cdef int64_t row, stop, count, chunk_rows = self.chunk_sides[0]
        cdef Py_ssize_t run
        cdef char* spare = NULL
        if self.chunks is None:
            count = min(runs.length, chunk_rows)
            spare = <char*>malloc(count * self.chunk_steps[0] * self.item_size)
            if spare == NULL:
                raise MemoryError
        try:
            for run in range(runs.count):
                row = runs.starts[run]
                stop = row + runs.length
                while row < stop:
                    count = min(stop - row, chunk_rows - row % chunk_rows)
                    self.fill_band(file, row, count, runs.length > 1, out, spare)
                    out, row = out + count * self.row_size, row + count
        finally:
            free(spare)
        return 0

    cdef int fill_band(
        self, Opened file, int64_t row, int64_t count, bint in_order, char* out, char* spare
    ) except -1 nogil:
        """Reads `count` rows that are all stored in the same set of chunks."""
        cdef int64_t sides[MOST_AXES]
        cdef int64_t tile, rest, across, corner, skip, number, chunk_rows = self.chunk_sides[0]
        cdef int64_t at = row % chunk_rows * self.chunk_steps[0]
        cdef bint ends = (row + count) % chunk_rows == 0 or row + count == self.count
        cdef bint keep = chunk_rows > 1 and not (in_order and ends)
        cdef int axis
        sides[0] = count
        for tile in range(self.band_chunks):
            rest, skip = tile, 0
            for axis in range(self.axes - 1, 0, -1):
                across = (self.sides[axis] + self.chunk_sides[axis] - 1) // self.chunk_sides[axis]
                corner, rest = rest % across * self.chunk_sides[axis], rest // across
                sides[axis] = min(self.chunk_sides[axis], self.sides[axis] - corner)
                skip += corner * self.steps[axis] * self.item_size
            number = row // chunk_rows * self.band_chunks + tile
            if spare == NULL:
                with gil:
                    self.decode(file, number, keep, sides, at, out + skip)
            else:
                file.read_into(
                    spare,
                    count * self.chunk_steps[0] * self.item_size,
                    self.places[number, 0] + at * self.item_size,
                )
                self.place(spare, False, sides, 0, 0, out + skip)
        return 0

    cdef int decode(
        self, Opened file, int64_t number, bint keep, const int64_t* sides, int64_t at, char* out
    ) except -1:
        held = self.chunks.held
        chunk = held.get(number) if keep else held.pop(number, None)
        if chunk is None:
            stored = file.read(self.places[number, 1] & 0xFFFFFFFFLL, self.places[number, 0])
            chunk = self.chunks.decoded(stored, self.places[number, 1] >> 32)
            if keep:
                self.chunks.keep(number, chunk)
        cdef bytes data = chunk[0]
        cdef bint shuffled = chunk[1]
        if len(data) != self.chunk_items * self.item_size:
            raise Declined
        cdef const char* start = PyBytes_AS_STRING(data)
        if sides[0] * self.chunk_steps[0] * self.item_size < LARGE_FOR_THE_DISK:
            self.place(start, shuffled, sides, 0, at, out)
        else:
            with nogil:
                self.place(start, shuffled, sides, 0, at, out)
        return 0

    cdef void place(
        self, const char* chunk, bint shuffled, const int64_t* sides, int axis, int64_t at,
        char* out
    ) noexcept nogil:
        """Copies a box of size `sides`, starting at item `at`, along `axis` and all later axes."""
        cdef int64_t i, count = sides[axis] * self.chunk_steps[axis], size = self.item_size
        if axis < self.axes - 1 and not self.whole_rows:
            for i in range(sides[axis]):
                self.place(
                    chunk, shuffled, sides, axis + 1, at + i * self.chunk_steps[axis],
                    out + i * self.steps[axis] * size
                )
        elif not shuffled:
            memcpy(out, chunk + at * size, count * size)
        elif size == 2:  # a constant size lets the compiler use vectors
            unshuffle(chunk + at, self.chunk_items, count, 2, out)
        elif size == 4:
            unshuffle(chunk + at, self.chunk_items, count, 4, out)
        elif size == 8:
            unshuffle(chunk + at, self.chunk_items, count, 8, out)
        else:
            unshuffle(chunk + at, self.chunk_items, count, size, out)


cdef inline void unshuffle(
    const char* planes, int64_t plane_size, int64_t count, int64_t size, char* out
) noexcept nogil:
    """A shuffled chunk has every item's first byte, then every item's second, and so on."""
    cdef int64_t i, plane
    for i in range(count):
        for plane in range(size):
            out[i * size + plane] = planes[plane * plane_size + i]
