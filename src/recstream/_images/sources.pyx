"""The kinds of value that are accepted as an image, from the caller's thread to a worker thread."""

cimport cython
cimport numpy as cnp
from libc.string cimport strlen

from recstream._core.buffers cimport LARGE_RECORD, copy_bytes
from recstream._images.files cimport read_file
from recstream._images.jpeg cimport open_jpeg
from recstream._images.picture cimport Header, check_size
from recstream._images.transform cimport squeezed

import errno
import mmap
import os
import sys

import numpy as np

from recstream._core.containers import array_of, file_in
from recstream._failures import BadValue, machine_failure
from recstream._images import formats, pillow
from recstream._images.packed import PackedFile
from recstream._images.picture import OR_AN_ARRAY
from recstream._images.pixels import copy_as
from recstream._images.png_chunks import SIGNATURE
from recstream._images.png_decoder import Png
from recstream._images.watching import WatchedPath, unchanged_under
from recstream._wording import preview, shortened

cnp.import_array()

cdef extern from "Python.h":
    bytes PyUnicode_EncodeFSDefault(text)
    object PyOS_FSPath(path)

cdef object UINT8 = np.dtype(np.uint8), UINT16 = np.dtype(np.uint16)
cdef bint ROOT_IS_A_SLASH = os.sep == "/"
cdef Py_ssize_t OVERHEAD = 256  # the Python objects around an input's data


cdef class ImageInput:
    """A checked image value. It may share memory with the caller until `keep` is called."""

    cpdef Picture open(self, Job job):
        """Reads the header, in a worker. Raises `BadValue`, or `OSError` for a file."""
        raise NotImplementedError

    cdef Py_ssize_t weigh(self) except -1:
        """Returns the bytes that the result of `keep()` will occupy."""
        return OVERHEAD

    cdef ImageInput keep(self):
        """Returns an input with the same image that the caller cannot change. It may be `self`."""
        return self


cpdef ImageInput input_of(value):
    """Checks `value` without reading a file or copying pixels. Raises `BadValue`."""
    if cnp.PyArray_CheckExact(value) and is_plain_pixels(value):
        return PixelInput(value)
    if names_a_file(value):
        return PathInput(value)
    if isinstance(value, bytes):
        return BytesInput(value)
    if isinstance(value, (bytearray, mmap.mmap)):
        value = memoryview(value)
    if isinstance(value, memoryview) and value.ndim == 1 and value.itemsize == 1:
        return BytesInput(value)
    if is_pil_image(value):
        pillow.check(value)
        return PillowInput(value, name_of(value))
    if (file := file_in(value)) is not value:
        return input_of(file)

    try:
        array = array_of(value)
    except Exception as error:
        if isinstance(error, BadValue) or machine_failure(error):
            raise
        raise BadValue(
            f"{preview(value)} does not convert to an array; give rows of equal length, "
            "or a tensor on the CPU"
        ) from error
    if array.ndim == 0 and array.dtype.kind in "OU" and isinstance(array.item(), (bytes, str)):
        return input_of(array.item())
    if array.ndim == 1 and array.dtype == np.uint8:
        return BytesInput(array.data)
    if array.ndim == 0 or array.dtype.kind not in "biuf":
        cure = "; pass what its read() returns" if hasattr(value, "read") else ""
        raise BadValue(
            f"expected pixels, a PIL image, encoded bytes or a path, got {preview(value)}{cure}"
        )
    return PixelInput(checked_pixels(array))


cpdef name_of(value):
    """Returns the path that a checked or unchecked value names, or None."""
    if isinstance(value, ImageInput):
        return (<ImageInput>value).name
    if is_pil_image(value):
        value = getattr(value, "filename", None)
        return os.fsdecode(value) if value else None
    if type(value) is dict:
        value = file_in(value)
    return os.fsdecode(value) if names_a_file(value) else None


cpdef Picture open_encoded(bytes data):
    """Reads the header of an image in any accepted format. Raises `BadValue`."""
    if data.startswith(b"\xff\xd8\xff"):
        return open_jpeg(data)
    return Png(data) if data.startswith(SIGNATURE) else pillow.Foreign(data, formats.identify(data))


def pixels_of(data):
    """Decodes an image to a new array, in the form that a reader returns. Raises `BadValue`."""
    return np.array(squeezed(open_encoded(bytes(data)).decode(Job(), 1, False)), order="C")


@cython.final
cdef class PathInput(ImageInput):
    """A path. A relative one is resolved against the working directory when it is given."""

    cdef bytes path
    cdef object after_read, packed

    def __init__(self, path):
        name = PyOS_FSPath(path)
        self.name = name = name if isinstance(name, str) else os.fsdecode(name)
        if type(path) is not str and isinstance(path, PackedFile):
            self.path, self.packed = b"", path
            return
        try:
            self.path = PyUnicode_EncodeFSDefault(name)
        except UnicodeError:
            pass
        if not self.path or strlen(self.path) < <size_t>len(self.path):
            raise BadValue(f"{preview(name)} is not a path; give encoded data as bytes")
        if not (ROOT_IS_A_SLASH and self.path.startswith(b"/")):
            # Not `abspath`, which would resolve ".." without regard to symbolic links.
            self.path = os.path.join(os.getcwdb(), self.path)
        self.after_read = path.after_read if type(path) is WatchedPath else None

    cdef Py_ssize_t weigh(self) except -1:
        if self.packed is not None:
            return 2 * OVERHEAD + 4 * len(self.name) + len(self.packed.held)
        return OVERHEAD + 5 * len(self.path)  # includes `name`, at four bytes a character

    cpdef Picture open(self, Job job):
        return open_encoded(self.read(job, True))

    cpdef bytes read(self, Job job, bint is_image=False):
        try:
            if self.packed is not None:
                return self.packed.read(job, is_image)
            return read_file(self.path, job, is_image)
        except OSError as error:
            # Messages and the rejects file keep the caller's spelling.
            error.filename = shortened(self.name)
            if error.errno == errno.ENAMETOOLONG:
                raise BadValue(
                    "it is too long for a path; give encoded data as bytes, not as base64 text"
                ) from error
            raise
        finally:
            if self.after_read:
                self.after_read()


@cython.final
cdef class BytesInput(ImageInput):
    """The bytes of an image file, or a view of them."""

    cdef object data

    def __init__(self, data):
        self.data = data

    cdef Py_ssize_t weigh(self) except -1:
        return OVERHEAD + len(self.data)

    cdef ImageInput keep(self):
        self.data = bytes(self.data)
        return self

    cpdef Picture open(self, Job job):
        if isinstance(self.data, memoryview):
            formats.identify(bytes(self.data[:formats.PREFIX_SIZE]))
            job.hold(len(self.data))
        return open_encoded(bytes(self.data))


@cython.final
cdef class PixelInput(ImageInput):
    """Pixels, as booleans or as integers that fit their depth."""

    def __init__(self, array, borrowed=True):
        self.picture = ArrayPicture(array, borrowed)

    cdef Py_ssize_t weigh(self) except -1:
        return OVERHEAD + self.picture.size

    cdef ImageInput keep(self):
        cdef ArrayPicture picture = self.picture
        picture.array, picture.borrowed, picture.is_plain = picture.copy(), False, True
        return self

    cpdef Picture open(self, Job job):
        return self.picture


@cython.final
cdef class ArrayPicture(Picture):
    def __cinit__(self, cnp.ndarray array not None, bint borrowed):
        if array.ndim != 3:
            raise ValueError("pixels have three axes")
        cdef bint deep = cnp.PyArray_TYPE(array) == cnp.NPY_UINT16
        self.array, self.dtype, self.borrowed = array, UINT16 if deep else UINT8, borrowed
        self.size = cnp.PyArray_SIZE(array) << deep
        self.is_plain = (deep or cnp.PyArray_TYPE(array) == cnp.NPY_UINT8) and (
            cnp.PyArray_ISCARRAY_RO(array)
        )
        self.header = Header(None, array.shape[0], array.shape[1], array.shape[2], 8 << deep)

    cpdef decode(self, job, int shrink, bint grey):
        return self.array if self.is_plain else self.copy()

    cpdef Py_ssize_t decode_cost(self, int shrink) except -1:
        return 0 if self.is_plain else self.size

    cdef copy(self):
        if self.is_plain:
            return copy_of(self.array)
        pixels = copy_as(self.array, self.dtype)
        if self.array.dtype.kind == "b":
            pixels *= 255
        return pixels


@cython.final
cdef class PillowInput(ImageInput):
    """A PIL image, which may not have read its file yet."""

    cdef object image

    def __init__(self, image, name):
        self.image = image
        self.name = name

    cdef Py_ssize_t weigh(self) except -1:
        return pillow.weigh(self.image)

    cdef ImageInput keep(self):
        # The caller may close the file once `write` returns, so the file is read now.
        try:
            with unchanged_under(self.image):
                pillow.load(self.image)
                return PillowInput(self.image.copy(), self.name)
        except BadValue as refusal:
            return Refused(refusal.reason, self.name)

    cpdef Picture open(self, Job job):
        if self.image.format is not None:  # it came from a file, and may be unloaded
            job.hold(self.weigh())
        with unchanged_under(self.image):
            pillow.load(self.image)
            # Pillow memory-maps some files, and those pixels would change if the file did.
            is_mapped = self.image.format is not None and self.image.readonly
            return pillow.Loaded(self.image.copy() if is_mapped else self.image)


@cython.final
cdef class Refused(ImageInput):
    """A decoding failure that is deferred, so that a worker raises it as it does all others."""

    cdef object reason

    def __init__(self, reason, name):
        self.reason = reason
        self.name = name

    cpdef Picture open(self, Job job):
        raise BadValue(self.reason)


def is_pil_image(value):
    # Nobody can hold a PIL image unless Pillow is imported.
    return isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


cdef copy_of(cnp.ndarray array):
    """Copies a C-contiguous array. NumPy's copy holds the GIL for longer, to plan its strides."""
    cdef cnp.ndarray copy = cnp.PyArray_EMPTY(3, array.shape, cnp.PyArray_TYPE(array), False)
    copy_bytes(copy.data, array.data, cnp.PyArray_NBYTES(array), LARGE_RECORD)
    return copy


cdef bint names_a_file(value) except -1:
    return isinstance(value, str) or getattr(type(value), "__fspath__", None) is not None


cdef bint is_plain_pixels(cnp.ndarray array) except -1:
    """A fast check for the commonest case in which `checked_pixels` would change nothing."""
    if cnp.PyArray_TYPE(array) != cnp.NPY_UINT8 or array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        return False
    check_size(array.shape[0], array.shape[1])
    return True


cdef checked_pixels(array):
    """Validates pixels, and returns a view of `array` with three axes."""
    if array.dtype.kind == "f":
        raise BadValue(
            f"pixels are {array.dtype.name}; convert them to uint8, as in "
            "(x * 255).round().astype('uint8') for 0 to 1" + OR_AN_ARRAY
        )
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        channels_first = array.ndim == 3 and 1 <= array.shape[0] <= 4
        raise BadValue(
            f"pixels have shape {array.shape}; give (height, width) or (height, width, 1 to 4)"
            + (", as in np.moveaxis(x, 0, -1)" if channels_first else "")
        )
    check_size(array.shape[0], array.shape[1])
    if array.dtype.kind == "i" or array.itemsize > 2:
        low, high = array.min(), array.max()
        if low < 0 or high > 255:
            raise BadValue(
                f"{array.dtype.name} pixels range from {low} to {high}, outside 0 to 255; "
                "scale them to uint8, or give uint16 for a 16-bit PNG"
            )
    return array
