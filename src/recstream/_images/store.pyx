"""From an opened picture to the value that is stored."""

cimport cython

from recstream._images.geometry cimport Geometry
from recstream._images.jpeg cimport Jpeg
from recstream._images.jpeg_decoder cimport Decoder
from recstream._images.jpeg_encoder cimport encode, encode_cost, encode_planes
from recstream._images.picture cimport Header, Picture, has_alpha, has_colour
from recstream._images.planes cimport Planes
from recstream._images.resampling cimport resample, resample_cost

import numpy as np

from recstream._failures import BadValue
from recstream._images import jpeg_markers, png_chunks, png_encoder
from recstream._images.options import CHANNELS
from recstream._images.pixels import widened
from recstream._images.transform import squeezed, transform, transform_cost
from recstream._message import Advice, spelled

cdef object SHRINK_IT = Advice(spelled("shrink it with {max_side}"))
cdef dict FORMATS = {"jpeg": "JPEG", "png": "PNG", "raw": "RAW"}
cdef dict MAX_SIDES = {"JPEG": jpeg_markers.MAX_SIDE, "PNG": png_chunks.MAX_SIDE}
cdef object MAX_SAMPLES = (1 << 29) - 1  # TensorFlow's decoders refuse more


@cython.final
cdef class Target:
    """What `options` store of an image. Raises `BadValue` if that is too large."""

    cdef readonly str format  # "JPEG", "PNG" or "RAW"
    cdef readonly Geometry geometry
    cdef readonly int channels
    cdef int depth, quality
    cdef bint verified  # whether bytes that are stored as they are must be seen to decode

    def __cinit__(self, Header header not None, options):
        stays_jpeg = header.format == "JPEG" and options.mode != "RGBA"
        self.format = FORMATS.get(options.format, "JPEG" if stays_jpeg else "PNG")
        self.channels = CHANNELS.get(options.mode, header.channels)
        if self.format == "JPEG" and has_alpha(self.channels):
            self.channels -= 1
        self.depth = header.depth if self.format == "PNG" else 8
        self.quality, self.verified = options.quality, options.check == "decode"
        self.geometry = Geometry.of(header, options.exif == "apply", options.size, options.max_side)
        if excess := too_large(self.format, self.geometry.stored, self.channels):
            raise BadValue(f"{excess}; " + SHRINK_IT)


cpdef str too_large(str format, tuple size, channels):
    """Why consumers could not decode an image of that size, if they could not."""
    if format not in MAX_SIDES:
        return None
    height, width = size
    if max(height, width) > MAX_SIDES[format]:
        return f"{height}x{width} is over {format}'s limit of {MAX_SIDES[format]:,} pixels a side"
    if height * width * channels > MAX_SAMPLES:
        return f"{height}x{width}x{channels} is over TensorFlow's limit of {MAX_SAMPLES:,} samples"
    return None


def store(Picture picture not None, Target target not None, job):
    """The picture's own bytes if they meet `target`, and else new ones, or raw pixels."""
    if picture.storable is not None and meets(picture.header, target):
        if target.verified:
            picture.verify(job)
        return picture.storable
    value = None
    # Unchanged pixels come from libjpeg, so that they are those that any other reader finds.
    if isinstance(picture, Jpeg) and (target.geometry.resized or target.format == "JPEG"):
        value = through_planes(picture, target, job)
    if value is None:
        value = through_pixels(picture, target, job)
    for change in changes(picture.header, target):
        job.converted(change)
    return value


cdef bint meets(Header header, Target target) except -1:
    return (
        header.format == target.format
        and header.channels == target.channels
        and target.geometry.orientation == 1
        and not target.geometry.resized
    )


cdef through_planes(Jpeg jpeg, Target target, job):
    """Resizes Y, Cb and Cr as the file has them. Returns None unless the JPEG is plain."""
    cdef Decoder decoder = jpeg.decoder
    if decoder is None:
        return None
    cdef Py_ssize_t height, width
    height, width = target.geometry.stored
    cdef bint colour = has_colour(jpeg.header.channels) and has_colour(target.channels)
    cdef bint stays_planar = target.format == "JPEG" and colour == has_colour(target.channels)
    cdef Planes planes = Planes.of_size(height, width, colour, stays_planar)
    decoder.keep(planes, target.geometry.orientation >= 5)
    cdef Py_ssize_t cost = decoder.planes.size + planes.size + (
        encode_cost(height, width, False)
        if stays_planar
        else planes.size + height * width * target.channels + finishing_cost(target)
    )
    cost += resample_cost(jpeg.header.height + jpeg.header.width, height + width, 1)
    cdef bint is_plain
    with job.working(cost):
        decoder.planes.allocate()
        planes.allocate()
        with nogil:
            if is_plain := decoder.run():
                resample(decoder.planes, planes, target.geometry.orientation)
        jpeg.decoder = decoder = None  # frees its planes
        if not is_plain:
            return None
        if stays_planar:
            return encode_planes(planes, target.quality, job.hold)
        pixels = planes.pixels()
        if planes.count < target.channels:
            pixels = widened(pixels, target.channels)
        return finished(pixels, target, job)


cdef through_pixels(Picture picture, Target target, job):
    cdef Geometry geometry = target.geometry
    shrink = picture.shrink_for(*geometry.before_turning()) if geometry.resized else 1
    steps = picture.header, shrink, geometry, target.channels, target.depth
    with job.working(picture.decode_cost(shrink) + transform_cost(*steps) + finishing_cost(target)):
        decoded = picture.decode(job, shrink, not has_colour(target.channels))
        pixels = transform(decoded, *steps)
        if target.format == "RAW" and picture.borrowed and np.may_share_memory(pixels, decoded):
            pixels = pixels.copy()  # the result waits its turn, while the caller moves on
        return finished(pixels, target, job)


cdef finished(pixels, Target target, job):
    if target.format == "JPEG":
        return encode(pixels, target.quality, job.hold)
    return png_encoder.encode(pixels) if target.format == "PNG" else squeezed(pixels)


cdef Py_ssize_t finishing_cost(Target target) except -1:
    height, width = target.geometry.stored
    if target.format == "JPEG":
        return encode_cost(height, width, has_colour(target.channels))
    if target.format == "PNG":
        return png_encoder.encode_cost(height, width * target.channels * target.depth // 8)
    return 0


cdef list changes(Header header, Target target):
    """How an image that went through decoding differs from its source."""
    made = list(header.losses)
    if header.format not in (None, target.format) and target.format != "RAW":
        made.append(f"{header.format} to {target.format}")
    if has_alpha(header.channels + header.keyed) != has_alpha(target.channels):
        made.append("alpha added" if has_alpha(target.channels) else "alpha dropped")
    if has_colour(header.channels) != has_colour(target.channels):
        made.append("grey to RGB" if has_colour(target.channels) else "RGB to grey")
    if header.depth > target.depth:
        made.append("16 to 8 bits")
    if target.geometry.orientation != 1:
        made.append("turned upright")
    if target.geometry.resized:
        made.append("resized")
    return made
