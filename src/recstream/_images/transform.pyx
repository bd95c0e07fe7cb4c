"""The steps from decoded pixels to stored pixels, and the memory that they need."""

cimport numpy as cnp

from recstream._images.geometry cimport Geometry, Sides, shrunk
from recstream._images.picture cimport has_alpha, has_colour
from recstream._images.planes cimport Extent, Planes, new_pixels
from recstream._images.resampling cimport resample, resample_cost

from recstream._images.pixels import (
    copy_as,
    resized_by_pillow,
    to_8_bits,
    to_grey,
    turn_upright,
    widened,
)

cnp.import_array()


cdef transform(cnp.ndarray pixels, Header header, int shrink, Target target):
    """Converts decoded pixels to their stored, C-contiguous form. May return `pixels` itself.

    Steps that shrink the data come first, and steps that enlarge it come last.
    """
    cdef Geometry geometry = target.geometry
    cdef Sides size = geometry.before_turning()
    cdef int channels = target.channels, depth = target.depth
    if has_alpha(pixels.shape[2]) and not has_alpha(channels):
        pixels = pixels[..., :-1]
    if has_colour(pixels.shape[2]) and not has_colour(channels):
        pixels = to_grey(pixels)
    if cnp.PyArray_ITEMSIZE(pixels) * 8 > depth:
        pixels = to_8_bits(pixels)
    # A shrunk image's last row and column may cover less than a whole pixel.
    cdef Extent extent = Extent(header.height / <double>shrink, header.width / <double>shrink)
    if geometry.resized and kernels_can_resize(header, channels, depth):
        pixels = resized_and_upright(contiguous(pixels), extent, geometry)
    else:
        if geometry.resized:
            pixels = resized_by_pillow(
                pixels, (extent.height, extent.width), (size.height, size.width)
            )
        if geometry.orientation != 1:
            pixels = turn_upright(pixels, geometry.orientation)
    return widened(pixels, channels) if pixels.shape[2] < channels else contiguous(pixels)


cdef Py_ssize_t transform_cost(Header header, int shrink, Target target) noexcept:
    """Returns the maximum bytes that `transform` needs, including its result."""
    cdef Geometry geometry = target.geometry
    cdef int channels = target.channels, depth = target.depth
    cdef Py_ssize_t height = shrunk(header.height, shrink), width = shrunk(header.width, shrink)
    cdef Sides size = geometry.before_turning()
    cdef Py_ssize_t new_height = size.height, new_width = size.width
    cdef Py_ssize_t before = height * width, after = new_height * new_width
    cdef Py_ssize_t cost = after * channels * depth // 8
    if has_colour(header.channels) and not has_colour(channels):
        cost += before * 10
    if header.depth > depth:
        cost += before * channels * 3
    if geometry.resized and kernels_can_resize(header, channels, depth):
        cost += resample_cost(height + width, new_height + new_width, channels)
        cost += after * 3 if header.channels < channels else 0
        cost += before * 3 if has_alpha(header.channels + header.keyed) else 0
    elif geometry.resized:
        # Pillow keeps up to four bytes a pixel, resizes one axis at a time, and tabulates weights.
        cost += before * 12 + max(height * new_width, new_height * width) * 4
        cost += after * (16 if depth == 8 else 28) + 64 * (height + width + new_height + new_width)
    return cost


cpdef squeezed(pixels):
    """Returns a view in which grey pixels have no channel axis."""
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


cdef contiguous(cnp.ndarray pixels):
    return pixels if cnp.PyArray_IS_C_CONTIGUOUS(pixels) else copy_as(pixels, pixels.dtype)


cdef bint kernels_can_resize(Header header, int channels, int depth) noexcept:
    """The kernels support neither 16 bits nor alpha, which must weight the colours."""
    return depth == 8 and not (has_alpha(header.channels + header.keyed) and has_alpha(channels))


cdef resized_and_upright(cnp.ndarray pixels, Extent extent, Geometry geometry):
    result = new_pixels(geometry.after.height, geometry.after.width, pixels.shape[2])
    cdef Planes old = Planes.around(pixels), new = Planes.around(result)
    old.extents[0] = extent
    with nogil:
        resample(old, new, geometry.orientation)
    return result
