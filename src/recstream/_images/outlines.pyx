"""Paints an object's polygons or run lengths on a mask, with the same pixels as pycocotools."""

from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport llabs

import numpy as np

cdef enum:
    FINER = 5  # edges are traced on a grid with this many points per pixel
    CROSSED = 2  # marks the pixel at which a column enters or leaves the polygon

# Coordinates must be smaller than this, which keeps the finer grid within 32 bits.
cdef double FARTHEST = 4e8


cdef struct Canvas:
    uint8_t* pixels
    int64_t height, width
    int64_t top, bottom, left, right  # the bounding box of the marks so far


def paint_polygon(uint8_t[:, ::1] mask not None, const double[:, ::1] points not None):
    """Sets the pixels inside the polygon of (x, y) `points` to 1. `mask` must hold only 0 and 1."""
    cdef Py_ssize_t n, count = points.shape[0]
    if points.shape[1] != 2 or not (np.abs(points) < FARTHEST).all():
        raise ValueError("points are pairs of finite numbers")
    if not count or not mask.shape[0] or not mask.shape[1]:
        return
    cdef Canvas canvas = Canvas(
        &mask[0, 0], mask.shape[0], mask.shape[1], mask.shape[0], 0, mask.shape[1], 0
    )
    cdef uint8_t[::1] inside = np.zeros(canvas.width, np.uint8)
    with nogil:
        for n in range(count):
            mark_edge(&canvas, &points[n, 0], &points[(n + 1) % count, 0])
        fill(&canvas, &inside[0])


cdef inline int64_t on_grid(double place) noexcept nogil:
    return <int64_t>(place + 0.5)


cdef void mark_edge(Canvas* canvas, const double* one, const double* other) noexcept nogil:
    """Traces an edge along its longer axis from the lower end, so both directions round alike."""
    cdef int64_t[2] start = [on_grid(FINER * one[0]), on_grid(FINER * one[1])]
    cdef int64_t[2] end = [on_grid(FINER * other[0]), on_grid(FINER * other[1])]
    cdef int along = llabs(end[0] - start[0]) < llabs(end[1] - start[1]), across = 1 - along
    if end[along] < start[along]:
        start[0], start[1], end[0], end[1] = end[0], end[1], start[0], start[1]
    cdef int64_t step, length = end[along] - start[along]
    if not length:
        return
    cdef double slope = <double>(end[across] - start[across]) / length
    cdef int64_t[2] here = [0, 0]
    cdef int64_t x = 0, y = 0
    for step in range(length + 1):
        here[along] = start[along] + step
        here[across] = on_grid(start[across] + slope * step)
        if step and here[0] != x:
            mark(canvas, min(x, here[0]), min(y, here[1]))
        x, y = here[0], here[1]


cdef inline void mark(Canvas* canvas, int64_t x, int64_t y) noexcept nogil:
    """Handles a step to the right of grid point `x`. It counts only at the middle of a column."""
    cdef int64_t column = x // FINER, row = max(0, y + FINER // 2) // FINER
    if x % FINER != FINER // 2 or column >= canvas.width:
        return
    canvas.left, canvas.right = min(canvas.left, column), max(canvas.right, column + 1)
    canvas.top, canvas.bottom = min(canvas.top, row), max(canvas.bottom, row + 1)
    if row < canvas.height:
        canvas.pixels[row * canvas.width + column] ^= CROSSED


cdef void fill(const Canvas* canvas, uint8_t* inside) noexcept nogil:
    cdef int64_t row, column
    cdef uint8_t* line
    for row in range(canvas.top, min(canvas.bottom, canvas.height)):
        line = canvas.pixels + row * canvas.width
        for column in range(canvas.left, canvas.right):
            inside[column] ^= line[column] >> 1
            line[column] = line[column] & 1 | inside[column]


def paint_runs(uint8_t[:, ::1] mask not None, const int64_t[::1] runs not None):
    """Paints run lengths, which go down each column in turn. Every second run is the object."""
    cdef int64_t height = mask.shape[0], left = height * mask.shape[1], row = 0, column = 0
    cdef int64_t length
    cdef Py_ssize_t n
    with nogil:
        for n in range(runs.shape[0]):
            if not 0 <= (length := runs[n]) <= left:
                with gil:
                    raise ValueError("the runs do not fit the mask")
            left -= length
            if length and not n % 2:
                column += (row + length) // height
                row = (row + length) % height
                continue
            while length:
                mask[row, column] = 1
                length, row = length - 1, row + 1
                if row == height:
                    row, column = 0, column + 1


def runs_in(const uint8_t[::1] text not None):
    """Decodes COCO's compressed run lengths. Returns None if `text` is not valid.

    Each character holds five bits of a signed number, and a sixth bit that is set if more
    characters follow. From the fourth number on, each is the difference from the run two places
    earlier.
    """
    cdef int64_t[::1] runs = np.empty(text.shape[0], np.int64)
    cdef int64_t number = 0
    cdef Py_ssize_t at, count = 0
    cdef int bits = 0, digit
    for at in range(text.shape[0]):
        digit = text[at] - c"0"
        if not 0 <= digit < 64 or bits > 30:
            return None
        number += <int64_t>(digit & 31) << bits
        bits += 5
        if digit & 32:
            continue
        if digit & 16:
            number -= <int64_t>1 << bits
        if count > 2:
            number += runs[count - 2]
        if not 0 <= number < <int64_t>1 << 35:
            return None
        runs[count], count, number, bits = number, count + 1, 0, 0
    return None if bits else np.array(runs[:count])
