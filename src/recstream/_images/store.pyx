"""Turns an opened picture into the value that is stored."""

from recstream._images cimport jpeg_encoder, png_encoder
from recstream._images.geometry cimport Sides
from recstream._images.jpeg cimport Jpeg
from recstream._images.jpeg_decoder cimport Decoder
from recstream._images.picture cimport Header, has_alpha, has_colour
from recstream._images.planes cimport Planes
from recstream._images.resampling cimport resample, resample_cost
from recstream._images.transform cimport squeezed, transform, transform_cost

import numpy as np

from recstream._images.options import Options  # no-cython-lint: older pickles name it here
from recstream._images.pixels import widened


cdef store(Picture picture, Target target, Job job):
    """Returns the picture's own bytes if they meet `target`, or else new bytes or raw pixels."""
    if picture.storable is not None and meets(picture.header, target):
        if target.rules.verifies:
            picture.verify(job)
        return picture.storable
    value = None
    # Raw or PNG pixels that are not resized come from libjpeg, so that they match what any other
    # reader decodes.
    if isinstance(picture, Jpeg) and (target.geometry.resized or target.format == "JPEG"):
        value = through_planes(picture, target, job)
    if value is None:
        value = through_pixels(picture, target, job)
    report_changes(picture.header, target, job)
    return value


cdef bint meets(Header header, Target target) except -1:
    return (
        header.format == target.format
        and header.channels == target.channels
        and target.geometry.orientation == 1
        and not target.geometry.resized
    )


cdef through_planes(Jpeg jpeg, Target target, Job job):
    """Resizes the file's Y, Cb and Cr planes directly. Returns None unless the JPEG is plain."""
    cdef Decoder decoder = jpeg.decoder
    if decoder is None:
        return None
    cdef Py_ssize_t height = target.geometry.after.height, width = target.geometry.after.width
    cdef bint colour = has_colour(jpeg.header.channels) and has_colour(target.channels)
    cdef bint stays_planar = target.format == "JPEG" and colour == has_colour(target.channels)
    cdef Planes planes = Planes.of_size(height, width, colour, stays_planar)
    decoder.keep(planes, target.geometry.orientation >= 5)
    cdef Py_ssize_t cost = decoder.planes.size + planes.size
    cost += resample_cost(jpeg.header.height + jpeg.header.width, height + width, 1)
    if stays_planar:
        cost += jpeg_encoder.encode_cost(height, width, False)
    else:
        cost += planes.size + height * width * target.channels + finishing_cost(target)

    job.hold(cost)
    decoder.planes.allocate()
    planes.allocate()
    cdef bint is_plain
    with nogil:
        if is_plain := decoder.run():
            resample(decoder.planes, planes, target.geometry.orientation)
    jpeg.decoder = decoder = None  # frees its planes
    if not is_plain:
        value = None
    elif stays_planar:
        value = jpeg_encoder.encode_planes(planes, target.rules.quality, job)
    elif planes.count < target.channels:
        value = finished(widened(planes.pixels(), target.channels), target, job)
    else:
        value = finished(planes.pixels(), target, job)
    job.release(cost)
    return value


cdef through_pixels(Picture picture, Target target, Job job):
    cdef Sides size = target.geometry.before_turning()
    cdef int shrink = picture.shrink_for(size.height, size.width)
    cdef Py_ssize_t cost = picture.decode_cost(shrink)
    cost += transform_cost(picture.header, shrink, target) + finishing_cost(target)
    job.hold(cost)
    decoded = picture.decode(job, shrink, not has_colour(target.channels))
    pixels = transform(decoded, picture.header, shrink, target)
    if target.format == "RAW" and picture.borrowed and np.may_share_memory(pixels, decoded):
        pixels = pixels.copy()  # the caller may change its array before this is written
    value = finished(pixels, target, job)
    job.release(cost)
    return value


cdef finished(pixels, Target target, Job job):
    if target.format == "JPEG":
        return jpeg_encoder.encode(pixels, target.rules.quality, job)
    return png_encoder.encode(pixels) if target.format == "PNG" else squeezed(pixels)


cdef Py_ssize_t finishing_cost(Target target) except -1:
    cdef Sides size = target.geometry.after
    if target.format == "JPEG":
        return jpeg_encoder.encode_cost(size.height, size.width, has_colour(target.channels))
    if target.format == "PNG":
        row_size = size.width * target.channels * target.depth // 8
        return png_encoder.encode_cost(size.height, row_size)
    return 0


cdef int report_changes(Header header, Target target, Job job) except -1:
    """Reports to `job` each way in which a decoded image differs from its source."""
    for loss in header.losses:
        job.converted(loss)
    if header.format not in (None, target.format) and target.format != "RAW":
        job.converted(f"{header.format} to {target.format}")
    if has_alpha(header.channels + header.keyed) != has_alpha(target.channels):
        job.converted("alpha added" if has_alpha(target.channels) else "alpha dropped")
    if has_colour(header.channels) != has_colour(target.channels):
        job.converted("grey to RGB" if has_colour(target.channels) else "RGB to grey")
    if header.depth > target.depth:
        job.converted("16 to 8 bits")
    if target.geometry.orientation != 1:
        job.converted("turned upright")
    if target.geometry.resized:
        job.converted("resized")
    return 0
