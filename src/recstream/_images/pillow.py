"""The work that Pillow does: PIL images, and the formats that are always converted."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from recstream._failures import BadValue, machine_failure
from recstream._images import exif
from recstream._images.job import Job
from recstream._images.picture import (
    OR_AN_ARRAY,
    Header,
    Picture,
    Pixels,
    check_size,
    damaged,
)
from recstream._images.pixels import turn_upright
from recstream._problem import Unsupported

if TYPE_CHECKING:
    from PIL.Image import Image

_PLUGINS = {"lossless JPEG": "JPEG", "JPEG 2000": "JPEG2000", "PNM": "PPM"}
_MODE_BY_CHANNELS = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_CHANNELS = {"1": 1, "L": 1, "LA": 2, "La": 2, "PA": 4, "RGBA": 4, "RGBa": 4}
_OTHER_COLOURS = ("CMYK", "YCbCr", "LAB", "HSV")
_INVERSE_ORIENTATIONS = {6: 8, 8: 6}  # every other orientation is its own inverse
_TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_BITS = 256, 257, 258
_TIFF_PIECES = (273, 279), (324, 325)  # the offsets and sizes of strips, and of tiles

# Bytes per pixel that a decoder uses in addition to Pillow's image: canvases, planes, strips.
_DECODER_COSTS = {"WebP": 16, "AVIF": 20, "JPEG 2000": 28}
_USUAL_DECODER_COST = 8


class Loaded(Picture):
    """A PIL image whose pixels are already loaded."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self.header = _header(image, None, exif.orientation(image.info.get("exif")))

    def decode(self, job: Job, shrink: int, grey: bool) -> Pixels:
        return _export(self._image, self.header)

    def decode_cost(self, shrink: int) -> int:
        return _export_cost(self.header)


class Foreign(Picture):
    """Encoded data in a format that is always converted before it is stored."""

    def __init__(self, data: bytes, format: str, orientation: int = 1) -> None:
        self._format = format
        self._encoded_size = len(data)
        with _refusing(format):
            self._image = image = _open(data, format)
            self.header = header = _header(image, format, orientation)
            if format == "TIFF":
                _read_tiff_tags(image, header)
            elif "exif" in image.info:
                header.orientation = exif.orientation(image.info["exif"])
            if header.depth == 8 and _has_deep_samples(image):
                header.losses += ("16 to 8 bits",)
            if getattr(image, "is_animated", False):
                header.losses += ("first frame kept",)

    def decode(self, job: Job, shrink: int, grey: bool) -> Pixels:
        with self._image as image:
            with _refusing(self._format):
                image.load()
            pixels = _export(image, self.header)
        image.close()  # free the image while the memory budget still counts it
        if self._format == "TIFF":  # Pillow always turns a TIFF upright, so undo that
            orientation = self.header.orientation
            return turn_upright(pixels, _INVERSE_ORIENTATIONS.get(orientation, orientation))
        return pixels

    def decode_cost(self, shrink: int) -> int:
        per_pixel = 4 + _DECODER_COSTS.get(self._format, _USUAL_DECODER_COST)
        image = self.header.height * self.header.width * per_pixel
        return 2 * self._encoded_size + image + _export_cost(self.header)


def check(image: Image) -> None:
    """Raises `BadValue` for the problems that can be detected without loading `image`."""
    check_size(image.height, image.width)
    if image.mode == "F":
        what = Unsupported("the image has floating-point pixels")
        raise BadValue(what + "; scale them to uint8" + OR_AN_ARRAY)


def weigh(image: Image) -> int:
    """The bytes that `image` occupies once it is loaded."""
    pixels = image.height * image.width * (1 if image.mode in ("1", "L", "P") else 4)
    metadata = sum(len(value) for value in image.info.values() if isinstance(value, (bytes, str)))
    return pixels + image.height * 8 + metadata + 2048


def load(image: Image) -> None:
    """Loads the caller's image from its file, if it is not loaded yet."""
    try:
        image.load()
    except Exception as error:
        _raise_if_machine_failed(error)
        file = getattr(image, "fp", None)  # undocumented, so used only to choose the message
        if file is None or getattr(file, "closed", False):
            raise BadValue(
                "the PIL image is closed or damaged; call its load() while its file is open, "
                "or pass the path"
            ) from error
        raise damaged("PIL image's file", "Pillow cannot decode it") from error


def decode_jpeg(data: bytes, shrink: int) -> Pixels:
    """Returns a lossy JPEG's samples as libjpeg decodes them: grey, RGB or CMYK."""
    with _refusing("JPEG"):
        image = _open(data, "JPEG")
        height, width = image.height, image.width
        if min(height, width) >= shrink > 1:
            image.draft(None, (width // shrink, height // shrink))
        image.load()
    pixels = np.asarray(image).reshape(image.height, image.width, -1)
    return ~pixels if image.mode == "CMYK" else pixels


def _open(data: bytes, format: str) -> Image:
    """Opens `data` with only the plugin for `format`, so that no other plugin parses it."""
    from PIL import Image, UnidentifiedImageError

    if not _can_read(format):
        what = Unsupported(f"this Pillow cannot read {format}")
        raise BadValue(what + "; upgrade it, or convert the image to PNG")
    try:
        image = Image.open(io.BytesIO(data), formats=[_PLUGINS.get(format, format.upper())])
    except UnidentifiedImageError:
        if format == "TIFF" and _is_whole_tiff(data):
            what = Unsupported("Pillow cannot read this TIFF's compression or type of pixels")
            raise BadValue(what + "; convert it to PNG first" + OR_AN_ARRAY) from None
        raise
    # This attribute is undocumented, and only affects speed. It makes Pillow call the decoder once,
    # so the thread waits for the GIL only once.
    image.decodermaxblock = len(data)
    return image


def _is_whole_tiff(data: bytes) -> bool:
    """Whether the first image's tags are readable, and all the pixel data they list is present."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file = io.BytesIO(data)
    tags = ImageFileDirectory_v2(data[: 16 if data[2] == ord("+") else 8])
    file.seek(tags.next)
    tags.load(file)
    pieces = [zip(tags.get(at, ()), tags.get(size, ()), strict=True) for at, size in _TIFF_PIECES]
    ends = [offset + size for each in pieces for offset, size in each]
    return _TIFF_WIDTH in tags and 0 < max(ends, default=0) <= len(data)


def _can_read(format: str) -> bool:
    """Whether Pillow can read `format`. Some formats need a library that a build may omit."""
    from PIL import features

    try:
        if format == "JPEG 2000":
            return features.check_codec("jpg_2000")
        return format not in ("WebP", "AVIF") or features.check_module(format.lower())
    except ValueError:  # this Pillow release does not know the feature
        return False


@contextmanager
def _refusing(format: str) -> Iterator[None]:
    """Turns Pillow's exceptions into `BadValue`.

    Pillow's own text is left out, because it may contain a memory address.
    """
    from PIL import Image

    try:
        yield
    except BadValue:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise BadValue(
            Unsupported(f"the {format} is over Pillow's limit of pixels")
            + "; cut it into tiles, or raise PIL.Image.MAX_IMAGE_PIXELS"
        ) from error
    except Exception as error:
        _raise_if_machine_failed(error)
        raise damaged(format, "Pillow cannot decode it") from error


def _raise_if_machine_failed(error: Exception) -> None:
    if machine_failure(error):
        raise error
    # A decoder reports a failed allocation as a plain OSError: as text, or libtiff's code -9.
    if "out of memory" in str(error).lower() or str(error) in ("-9", "decoder error -9"):
        raise MemoryError(str(error)) from error


def _header(image: Image, format: str | None, orientation: int) -> Header:
    check(image)
    mode = image.mode
    deep = mode.startswith("I")
    channels = 1 if deep else _CHANNELS.get(mode, 3)
    if mode == "P" and image.has_transparency_data:
        channels = 4
    header = Header(format, image.height, image.width, channels, 16 if deep else 8, orientation)
    header.keyed = mode in ("L", "RGB") and "transparency" in image.info
    header.losses = (f"{mode} to RGB",) if mode in _OTHER_COLOURS else ()
    return header


def _read_tiff_tags(image: Any, header: Header) -> None:
    header.height, header.width = image.tag_v2[_TIFF_HEIGHT], image.tag_v2[_TIFF_WIDTH]
    header.orientation = exif.valid(image.getexif().get(exif.ORIENTATION_TAG))


def _has_deep_samples(image: Any) -> bool:
    """Whether an unloaded image's file has over 8 bits per sample, as far as Pillow reveals."""
    if image.format == "TIFF":
        return bool(np.max(image.tag_v2.get(_TIFF_BITS, 1)) > 8)
    if image.format == "PPM":
        # The header's maximum value is only available as the decoder's last, undocumented argument.
        largest = image.tile[0][3][-1]
        return isinstance(largest, int) and largest > 255
    return False


def _export(image: Image, header: Header) -> Pixels:
    if header.depth == 16:
        samples = np.asarray(image)
        if samples.min() < 0 or samples.max() > 0xFFFF:
            what = Unsupported("the image has values outside 0 to 65,535")
            raise BadValue(what + "; scale them" + OR_AN_ARRAY)
        return samples.astype(np.uint16, copy=False)[..., None]
    mode = _MODE_BY_CHANNELS[header.channels + header.keyed]
    if image.mode != mode:
        with _refusing(header.format or "PIL image"):
            image = image.convert(mode)
    return np.asarray(image).reshape(image.height, image.width, -1)


def _export_cost(header: Header) -> int:
    """The cost of `_export`: a converted copy, the samples in pieces, and the joined array."""
    samples = 4 if header.depth == 16 else header.channels + header.keyed
    return header.height * header.width * (4 + 2 * samples) + (128 << 10)
