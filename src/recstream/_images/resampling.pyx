"""Resizes planes, and rotates them upright in the same pass.

The filter is Pillow's bicubic: Keys' cubic with a = -0.5, widened by the shrink factor, and
truncated at the image's edges.
"""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport ceil, fabs, floor
from libc.stddef cimport ptrdiff_t

from recstream._images.kernels cimport Filter, kernels
from recstream._images.planes cimport Extent


# One side of an image before and after resizing, both in whole pixels and as an exact extent.
cdef struct Axis:
    Py_ssize_t old_count, new_count
    double old_extent, new_extent
    bint reversed


cdef int resample(Planes old, Planes new, int orientation) except -1 nogil:
    """Fills each plane of `new` from the matching plane of `old`, undoing an EXIF orientation."""
    cdef int i
    for i in range(new.count):
        if not resample_plane(old, new, i, orientation):
            with gil:
                raise MemoryError("no memory for resizing")
    return 0


cdef Py_ssize_t resample_cost(Py_ssize_t old_sides, Py_ssize_t new_sides, int channels) noexcept:
    """Returns the maximum bytes that `resample` needs. Each `sides` is a height plus a width."""
    return (old_sides + 8) * (16 + 32 * channels) + new_sides * 32


cdef bint resample_plane(Planes old, Planes new, int i, int orientation) noexcept nogil:
    cdef bint transposed = orientation >= 5
    cdef Py_ssize_t height = new.items[i].height, width = new.items[i].width
    cdef Extent extent = new.extents[i]
    if transposed:
        height, width, extent = width, height, Extent(extent.width, extent.height)
    cdef Filter down = new_filter(
        Axis(
            old.items[i].height, height, old.extents[i].height, extent.height,
            orientation in (3, 4, 6, 7),
        )
    )
    cdef Filter across = new_filter(
        Axis(
            old.items[i].width, width, old.extents[i].width, extent.width,
            orientation in (2, 3, 7, 8),
        )
    )
    cdef Py_ssize_t row_size = old.items[i].width * old.items[i].channels
    cdef float* columns = <float*>PyMem_RawMalloc((row_size + 8) * 8 * sizeof(float))
    cdef bint has_memory = down.first != NULL and across.first != NULL and columns != NULL
    if has_memory:
        kernels().resample(&old.items[i], &down, &across, transposed, columns, &new.items[i])
    PyMem_RawFree(down.first)
    PyMem_RawFree(across.first)
    PyMem_RawFree(columns)
    return has_memory


cdef Filter new_filter(Axis axis) noexcept nogil:
    """Builds a filter. The caller frees its `first`, which is NULL if allocation failed."""
    cdef double step = axis.old_extent / axis.new_extent, spread = max(step, 1.0), centre
    cdef Py_ssize_t i, count = axis.new_count
    cdef Py_ssize_t taps = min(<Py_ssize_t>ceil(4 * spread), axis.old_count)
    cdef ptrdiff_t* first = <ptrdiff_t*>PyMem_RawMalloc(
        count * (sizeof(ptrdiff_t) + taps * sizeof(float))
    )
    if first == NULL:
        return Filter(count, taps, NULL, NULL)
    cdef float* weights = <float*>(first + count)
    for i in range(count):
        # Ignores any part outside the image.
        centre = (i + min(i + 1.0, axis.new_extent)) / 2 * step
        if axis.reversed:
            centre = axis.old_extent - centre
        first[i] = min(max(0, <ptrdiff_t>floor(centre - 2 * spread + 0.5)), axis.old_count - taps)
        weigh(weights + i * taps, taps, (first[i] + 0.5 - centre) / spread, 1 / spread)
    return Filter(count, taps, first, weights)


cdef inline void weigh(float* weights, Py_ssize_t taps, double start, double step) noexcept nogil:
    """Samples the cubic from `start` on, and scales those weights to a sum of 1."""
    cdef double total = 0
    cdef Py_ssize_t tap
    for tap in range(taps):
        weights[tap] = <float>cubic(fabs(start + tap * step))
        total += weights[tap]
    cdef float factor = <float>(1 / total)
    for tap in range(taps):
        weights[tap] *= factor


cdef inline double cubic(double x) noexcept nogil:
    if x < 1:
        return (1.5 * x - 2.5) * x * x + 1
    return ((2.5 - 0.5 * x) * x - 4) * x + 2 if x < 2 else 0
