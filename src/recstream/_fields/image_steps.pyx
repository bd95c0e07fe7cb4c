"""The compiled per-record steps of the image fields."""

from recstream._images.job cimport Job
from recstream._images.picture cimport Header, Picture
from recstream._images.sources cimport ImageInput, PixelInput, input_of, name_of
from recstream._images.store cimport store
from recstream._images.target cimport Rules, Target

import copyreg


cdef class InputSteps:
    """The base of fields whose checked values are `ImageInput`s."""

    def __reduce__(self):
        return copyreg.__newobj__, (type(self),), vars(self)

    def _weigh(self, ImageInput checked not None):
        return checked.weigh()

    def _keep(self, ImageInput checked not None):
        return checked.keep()

    def _source(self, value):
        return name_of(value)


cdef class ImageSteps(InputSteps):
    """The base of `Image`, which provides the attributes and raises the errors."""

    def _check(self, value):
        cdef ImageInput given = input_of(value)
        cdef Header header
        if type(given) is PixelInput:
            header = (<PixelInput>given).picture.header
            if header.depth == 16:
                self._check_holds_16_bits()
            target_for(self, header)  # so that `write` itself reports a wrong shape
        return given

    def _encode(self, ImageInput checked not None, Job job not None):
        cdef Picture picture = checked.open(job)
        cdef Target target = target_for(self, picture.header)
        job.geometry = target.geometry
        value = store(picture, target, job)
        if not self._describe:
            return (value,)
        size = target.geometry.after
        return value, size.height, size.width, target.channels, target.format


cdef Target target_for(field, Header header):
    cdef Target target = (<Rules?>field._rules).target_for(header)
    if target.format == "RAW" and field._shape is not None:
        field._check_shape(target)
    return target
