"""The image field: its arguments, and its implementation of the field protocol."""

from __future__ import annotations

import copy
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.columnar import Columnar, stacked
from recstream._failures import BadValue
from recstream._fields.base import Column, Field, ImageForm, Traits
from recstream._fields.image_steps import ImageSteps, InputSteps
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._images.options import CHANNELS, Check, Exif, ImageFormat, Mode, Options
from recstream._images.picture import MAX_PIXELS
from recstream._images.sources import ImageInput, name_of, pixels_of
from recstream._images.target import Rules, Target, too_large
from recstream._images.transform import squeezed
from recstream._message import Advice, Option, spelled
from recstream._wording import preview, suggestion
from recstream.errors import RecordError, SchemaError

# Each accepted spelling, in lower case, and its canonical form.
_FORMATS = {"auto": "auto", "jpeg": "jpeg", "jpg": "jpeg", "png": "png", "raw": "raw"}
_MODES = {"l": "L", "gray": "L", "grey": "L", "rgb": "RGB", "rgba": "RGBA"}
_EXIF = {"apply": "apply", "ignore": "ignore"}
_CHECKS = {"decode": "decode", "header": "header"}

_DESCRIPTION = {"height": "int64", "width": "int64", "channels": "int64", "format": "str"}


@dataclass(frozen=True)
class ImageFacts:
    """The size, orientation and stored format of an image, as `Image.inspect` returns them.

    Attributes:
        size: The `(height, width)` in the file, before any EXIF rotation.
        orientation: The EXIF orientation, from 1 (upright) to 8.
        stored_size: The `(height, width)` after the field has rotated and resized the image.
        stored_format: The format in which the image would be stored: `"JPEG"`, `"PNG"` or
            `"RAW"`.
    """

    size: tuple[int, int]
    orientation: int
    stored_size: tuple[int, int]
    stored_format: str


class ImageLike(InputSteps, Field):
    """A field whose checked values are `ImageInput`s, which worker threads open and encode."""

    _pooled = True
    _takes_plain = False

    def _decode(self, stored: Sequence[Any]) -> Any:
        return pixels_of(stored[0])


ONE_SHAPE = Advice(
    ', but this format needs one shape; declare rs.Image("raw", size=(height, width), mode=...)',
    for_converter=spelled("; stretch them all to one with {size=HxW}"),
)
_AS_PNG = Advice('the format "png"', for_converter=Option("image_format", '"png"'))
_IMAGE = Advice("rs.Image: ", for_converter="")
_OR_A_PNG = Advice(', or declare rs.Image("png")', for_converter="")


class Image(ImageSteps, ImageLike):
    """A field that holds an image.

    A value is an array of pixels, a PIL image, the bytes of an image file, or a path. A JPEG or
    PNG is stored byte for byte, unless its format, mode, size or orientation must change. The
    format of a file is detected from its content, never from its name.

    The string arguments may be in any letter case.

    Args:
        format: How images are stored: `"jpeg"` (or `"jpg"`), `"png"`, `"raw"` (uint8 pixels) or
            `"auto"`, the default. With `"auto"`, an encoded JPEG stays a JPEG unless `mode` is
            `"RGBA"`, and everything else is stored as PNG.
        quality: The JPEG quality, from 1 to 100. The default is 95. It applies only to images
            that have to be encoded, and never causes a JPEG to be re-encoded. The encoder uses
            4:2:0 chroma subsampling.
        mode: The channels to convert every image to: `"L"` (or `"grey"` or `"gray"`), `"RGB"`
            or `"RGBA"`. By default each image keeps its own channels. `"RGBA"` cannot be
            combined with the format `"jpeg"`.
        size: A `(height, width)` to stretch every image to, after it is turned upright. By
            default images keep their size.
        max_side: The maximum length of an image's longer side, in pixels. A larger image is
            shrunk and keeps its aspect ratio. A smaller image is never enlarged. By default
            there is no limit. It cannot be combined with `size`.
        exif: `"apply"`, the default, turns the pixels upright according to their EXIF
            orientation. `"ignore"` leaves them as they are in the file, as TensorFlow does. An
            invalid orientation counts as upright.
        check: How to check an image that is stored byte for byte. `"decode"`, the default,
            verifies that the image decodes. `"header"` only reads its size.
        describe: If true, the `height`, `width`, `channels` and `format` of the stored image
            are stored too, as siblings of the field's key. For example, `"image/encoded"` gets
            `"image/height"`, and `"image"` gets `"height"`. The default is `False`.

    Raises:
        SchemaError: An argument is not valid, or two arguments conflict.

    Example:
        Store every image as a JPEG of at most 512 pixels a side:

            schema = {"image": rs.Image("jpeg", quality=90, max_side=512)}
    """

    # The shape of every image, if the format stores raw images as one stacked array.
    _shape: tuple[int, ...] | None = None

    def __init__(
        self,
        format: ImageFormat = "auto",
        *,
        quality: int = 95,
        mode: Mode | None = None,
        size: tuple[int, int] | None = None,
        max_side: int | None = None,
        exif: Exif = "apply",
        check: Check = "decode",
        describe: bool = False,
    ) -> None:
        if not isinstance(describe, (bool, np.bool_)):
            raise SchemaError(f"rs.Image: describe must be True or False, not {preview(describe)}")
        self._options = Options(
            _word("format", format, _FORMATS),
            _number(Option("quality"), quality, 100),
            None if mode is None else _word("mode", mode, _MODES),
            None if size is None else _size(size),
            None if max_side is None else _number(Option("max_side"), max_side, MAX_PIXELS),
            _word("exif", exif, _EXIF),
            _word("check", check, _CHECKS),
        )
        self._describe = bool(describe)
        _check_together(self._options)
        self._stored_as_given = self.format != "raw"

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self._options)

    @property
    def format(self) -> ImageFormat:
        """The declared format: `"auto"`, `"jpeg"`, `"png"` or `"raw"`."""
        return self._options.format

    @property
    def quality(self) -> int:
        """The JPEG quality, from 1 to 100, for images that have to be encoded."""
        return self._options.quality

    @property
    def mode(self) -> Mode | None:
        """The declared mode: `"L"`, `"RGB"`, `"RGBA"`, or `None` if images keep their channels."""
        return self._options.mode

    @property
    def size(self) -> tuple[int, int] | None:
        """The `(height, width)` of every stored image, or `None` if no size was declared."""
        return self._options.size

    @property
    def max_side(self) -> int | None:
        """The maximum length of a stored image's longer side, or `None` if there is no limit."""
        return self._options.max_side

    @property
    def exif(self) -> Exif:
        """How the EXIF orientation is treated: `"apply"` or `"ignore"`."""
        return self._options.exif

    @property
    def check(self) -> Check:
        """How an image that is stored byte for byte is checked: `"decode"` or `"header"`."""
        return self._options.check

    @property
    def describe(self) -> bool:
        """Whether the height, width, channels and format are stored too."""
        return self._describe

    def inspect(self, image: Any) -> ImageFacts:
        """Returns an image's size and orientation, and how this field would store it.

        Use it when you need an image's size before you can place its boxes. It reads the file
        and parses the header, but does not decode the pixels.

        Args:
            image: Any value that the field accepts: pixels, a PIL image, bytes or a path.

        Returns:
            An `ImageFacts` for the image.

        Raises:
            RecordError: The value is not an image that this field can store.
            OSError: The file cannot be read.
        """
        try:
            header = self._check(image).open(Job()).header
            target = self._rules.target_for(header)
        except BadValue as problem:
            raise RecordError(problem.reason, source=name_of(image)) from problem.__cause__
        size = header.height, header.width
        return ImageFacts(size, header.orientation, target.geometry.stored, target.format)

    def __repr__(self) -> str:
        arguments = [
            repr(value) if name == "format" else f"{name}={value!r}"
            for name, value in self._options._asdict().items()
            if value != Options._field_defaults[name]
        ]
        arguments += ["describe=True"] if self._describe else []
        return f"rs.Image({', '.join(arguments)})".replace("'", '"')

    def _spec(self) -> dict[str, Any]:
        size = list(self.size) if self.size else None
        shape = {"stacked_shape": list(self._shape)} if self._shape and self._settled else {}
        arguments = {**self._options._asdict(), "size": size, "describe": self._describe}
        return {"type": "Image", **arguments, **shape}

    def _fit(self, traits: Traits) -> Image:
        if self.format != "raw" or not traits.stacks_pixels or self._shape:
            return self
        # Without a size and a mode, this shape is a placeholder until the first image fixes it.
        fitted = self._stacked(self.size or (0, 0), CHANNELS.get(self.mode, 1))
        fitted._settled = bool(self.size and self.mode)
        return fitted

    def _settle(self, checked: ImageInput) -> Image:
        if self._settled:
            return self
        target = self._rules.target_for(checked.open(Job()).header)
        return self._stacked(target.geometry.stored, target.channels)

    def _stacked(self, size: tuple[int, int], channels: int) -> Image:
        fixed = copy.copy(self)
        fixed._shape = _raw_shape(size, channels)
        fixed._settled = fixed._stored_as_given = True
        fixed._takes_plain = not self.describe
        return fixed

    def _columns(self, name: str) -> list[Column]:
        facts = _DESCRIPTION.items() if self.describe else ()
        siblings = [Column(sibling(name, key), dtype) for key, dtype in facts]
        size_keys = tuple(column.key for column in siblings[:2])
        suffix = {"jpeg": "jpg", "png": "png"}.get(self.format)
        form = ImageForm(
            self.format == "raw", self.size, CHANNELS.get(self.mode), size_keys, suffix
        )
        dtype = "uint8" if self._shape else "bytes"
        return [Column(name, dtype, self._shape or (), image=form), *siblings]

    def _check_holds_16_bits(self) -> None:
        if self.format in ("jpeg", "raw"):
            raise BadValue(
                f'pixels are uint16, and "{self.format}" holds 8 bits; scale them to uint8'
                + _OR_A_PNG
            )

    def _decode(self, stored: Sequence[Any]) -> Any:
        if self.format != "raw":
            pixels, channels = super()._decode(stored), CHANNELS.get(self.mode)
            if channels and pixels.shape[2:] == (channels + 1,):  # the alpha of a PNG's colour key
                return squeezed(pixels[..., :channels]).copy()
            return pixels
        return self._shaped(stored).copy() if isinstance(stored[0], bytes) else stored[0]

    def _restore(self, stored: Sequence[Any], frame: Size | None) -> NDArray[Any]:
        return self._shaped(stored)

    def _shaped(self, stored: Sequence[Any]) -> NDArray[Any]:
        """Returns raw pixel bytes as an array view, which is flat if their size is unknown."""
        pixels = np.frombuffer(stored[0], np.uint8)
        size = stored[1:3] if self.describe else self.size
        return squeezed(pixels.reshape(*size, CHANNELS.get(self.mode, -1))) if size else pixels

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        if type(pixels := stacked(rows)) is np.ndarray and self._stores_as_they_are(pixels):
            return np.ascontiguousarray(pixels)
        return None

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        return self._stores_as_they_are(rows) and rows.flags.c_contiguous

    def _stores_as_they_are(self, rows: NDArray[Any]) -> bool:
        return self._takes_plain and rows.dtype == np.uint8 and rows.shape[1:] == self._shape

    def _check_shape(self, target: Target) -> None:
        """Raises `BadValue` if a raw image does not match the shape of the stacked array."""
        shape = _raw_shape(target.geometry.stored, target.channels)
        if self._settled and shape != self._shape:
            raise BadValue(
                f"the image has shape {shape} and the first had {self._shape}" + ONE_SHAPE
            )


def sibling(key: str, name: str) -> str:
    """Returns the key `name` next to `key`: "height" and "image/encoded" give "image/height"."""
    return key[: key.rfind("/") + 1] + name


def _raw_shape(size: tuple[int, int], channels: int) -> tuple[int, ...]:
    return size if channels == 1 else (*size, channels)


def _word(option: str, value: object, words: Mapping[str, str]) -> Any:
    if isinstance(value, str) and value.lower() in words:
        return words[value.lower()]
    choices = list(dict.fromkeys(words.values()))
    hint = suggestion(value, choices) if isinstance(value, str) else ""
    raise SchemaError(
        _IMAGE + Option(option) + f" must be one of {', '.join(map(repr, choices))}, "
        f"not {preview(value)}{hint}"
    )


def _number(option: str, value: object, largest: int) -> int:
    if isinstance(value, (int, np.integer)) and not isinstance(value, bool):
        number = operator.index(value)
        if 1 <= number <= largest:
            return number
    raise SchemaError(
        _IMAGE + option + f" must be an integer from 1 to {largest:,}, not {preview(value)}"
    )


def _size(value: object) -> tuple[int, int]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        rule = spelled("{size} must be (height, width), as in size=(224, 224)")
        raise SchemaError(_IMAGE + rule + f", not {preview(value)}")
    height = _number(spelled("the height in {size}"), value[0], MAX_PIXELS)
    width = _number(spelled("the width in {size}"), value[1], MAX_PIXELS)
    if height * width > MAX_PIXELS:
        raise SchemaError(
            _IMAGE + Option("size") + f" must be at most {MAX_PIXELS:,} pixels in all"
        )
    return height, width


def _check_together(options: Options) -> None:
    if options.size and options.max_side:
        raise SchemaError(
            _IMAGE
            + spelled(
                "give {size}, which stretches, or {max_side}, which keeps the aspect; not both"
            )
        )
    if options.format == "jpeg" and options.mode == "RGBA":
        raise SchemaError(_IMAGE + spelled('JPEG has no alpha; use {mode="RGB"}, or ') + _AS_PNG)
    if options.size:
        format = "PNG" if options.format == "auto" else options.format.upper()
        if excess := too_large(format, *options.size, CHANNELS.get(options.mode, 1)):
            raise SchemaError(_IMAGE + f"{excess}; give a smaller " + Option("size"))
