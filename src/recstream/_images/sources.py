"""The kinds of value that can stand for an image, from the caller's hand to the pool."""

from __future__ import annotations

import abc
import errno
import mmap
import os
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from recstream import _platform
from recstream._core.containers import array_of
from recstream._failures import BadValue, machine_failure
from recstream._images import files, formats, pillow
from recstream._images.job import Job
from recstream._images.picture import OR_AN_ARRAY, Header, Picture, Pixels, check_size
from recstream._images.transform import copy_as
from recstream._wording import preview, shortened

if TYPE_CHECKING:
    from PIL.Image import Image

_UINT8 = np.dtype(np.uint8)
_OVERHEAD = 256  # the Python objects around an input's data


class ImageInput(abc.ABC):
    """A checked value. It may share memory with the caller until it is kept."""

    name: str | None = None  # its file, as the caller spelled it

    @abc.abstractmethod
    def open(self, job: Job) -> Picture:
        """Reads the header, in the pool. Raises `BadValue`, or `OSError` from a file."""

    def weigh(self) -> int:
        """The bytes that `keep()` will occupy."""
        return _OVERHEAD

    def keep(self) -> ImageInput:
        """The same image, out of the caller's reach."""
        return self


def input_of(value: Any) -> ImageInput:
    """Checks `value` without reading a file or copying pixels. Raises `BadValue`."""
    if type(value) is np.ndarray and value.dtype is _UINT8 and value.ndim == 3:
        return PixelInput(_checked_pixels(value))
    if isinstance(value, (str, os.PathLike)):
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
    return PixelInput(_checked_pixels(array))


def name_of(value: Any) -> str | None:
    """The file that a value, checked or not, names."""
    if isinstance(value, ImageInput):
        return value.name
    if is_pil_image(value):
        value = getattr(value, "filename", None)
        return os.fsdecode(value) if value else None
    return os.fsdecode(value) if isinstance(value, (str, os.PathLike)) else None


class PathInput(ImageInput):
    """A path, tied to the working directory of the moment when it was given."""

    name: str

    def __init__(self, path: str | os.PathLike[Any]) -> None:
        self.name = name = os.fsdecode(path)
        try:
            usable = name and b"\0" not in os.fsencode(name)
        except UnicodeError:
            usable = False
        if not usable:
            raise BadValue(f"{preview(name)} is not a path; give encoded data as bytes")
        # Not `abspath`, which would resolve ".." without regard to symbolic links.
        self._path = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
        self._after_read = path.after_read if isinstance(path, files.WatchedPath) else None

    def weigh(self) -> int:
        return _OVERHEAD + sys.getsizeof(self.name) + sys.getsizeof(self._path)

    def open(self, job: Job) -> Picture:
        try:
            descriptor = _platform.open(self._path, os.O_RDONLY | _platform.O_NONBLOCK)
            try:
                data = files.read(descriptor, job)
            finally:
                os.close(descriptor)
        except OSError as error:
            # Messages and the rejects file keep the caller's spelling.
            error.filename = shortened(self.name)
            if error.errno == errno.ENAMETOOLONG:
                raise BadValue(
                    "it is too long for a path; give encoded data as bytes, not as base64 text"
                ) from error
            raise
        finally:
            if self._after_read:
                self._after_read()
        return formats.open_encoded(data)


class BytesInput(ImageInput):
    """The bytes of an image file."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._data = data

    def weigh(self) -> int:
        return _OVERHEAD + len(self._data)

    def keep(self) -> ImageInput:
        return BytesInput(bytes(self._data))

    def open(self, job: Job) -> Picture:
        if isinstance(self._data, memoryview):
            formats.identify(bytes(self._data[: formats.PREFIX_SIZE]))
            job.hold(len(self._data))
        return formats.open_encoded(bytes(self._data))


class PixelInput(ImageInput, Picture):
    """Pixels, as booleans or as integers that fit their depth."""

    def __init__(self, array: Pixels, borrowed: bool = True) -> None:
        self._array = array
        self.borrowed = borrowed  # whether the caller can still change it
        self._dtype, self.header = _stored_as(array.dtype, array.shape)

    def weigh(self) -> int:
        return _OVERHEAD + self._array.size * self._dtype.itemsize

    def keep(self) -> ImageInput:
        return PixelInput(self._copy(), borrowed=False)

    def open(self, job: Job) -> Picture:
        return self

    def decode(self, shrink: int = 1, grey: bool = False) -> Pixels:
        return self._array if self._array.dtype == self._dtype else self._copy()

    def decode_cost(self, shrink: int = 1) -> int:
        return 0 if self._array.dtype == self._dtype else self.weigh()

    def _copy(self) -> Pixels:
        pixels = copy_as(self._array, self._dtype)
        if self._array.dtype.kind == "b":
            pixels *= 255
        return pixels


class PillowInput(ImageInput):
    """A PIL image, which may not have read its file yet."""

    def __init__(self, image: Image, name: str | None) -> None:
        self._image = image
        self.name = name

    def weigh(self) -> int:
        return pillow.weigh(self._image)

    def keep(self) -> ImageInput:
        # The caller may close the file once `write` returns, so it is read now.
        try:
            with files.unchanged_under(self._image):
                pillow.load(self._image)
                return PillowInput(self._image.copy(), self.name)
        except BadValue as refusal:
            return _Refused(refusal.reason, self.name)

    def open(self, job: Job) -> Picture:
        if self._image.format is not None:  # it came from a file, and may be unloaded
            job.hold(self.weigh())
        with files.unchanged_under(self._image):
            pillow.load(self._image)
            # Pillow maps some files, whose pixels would go on changing with them.
            is_mapped = self._image.format is not None and self._image.readonly
            return pillow.Loaded(self._image.copy() if is_mapped else self._image)


class _Refused(ImageInput):
    """A failure to decode, put off so that it surfaces in the pool like every other."""

    def __init__(self, reason: str, name: str | None) -> None:
        self._reason = reason
        self.name = name

    def open(self, job: Job) -> Picture:
        raise BadValue(self._reason)


def is_pil_image(value: object) -> bool:
    # Nobody can hold a PIL image unless Pillow is imported.
    return isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


@lru_cache(256)
def _stored_as(dtype: np.dtype[Any], shape: tuple[int, int, int]) -> tuple[np.dtype[Any], Header]:
    deep = dtype.kind == "u" and dtype.itemsize == 2
    return np.dtype(np.uint16 if deep else np.uint8), Header(None, *shape, 16 if deep else 8)


def _checked_pixels(array: Pixels) -> Pixels:
    """A view of `array` with three axes."""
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
