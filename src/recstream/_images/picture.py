"""An image whose header is known and whose pixels can be had."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._message import Advice

# (height, width, channels) of native uint8 or uint16, in any stride.
# One to four channels are grey, grey and alpha, RGB, and RGB and alpha.
Pixels = NDArray[Any]

OR_AN_ARRAY = Advice(", or store them in an rs.Array", for_converter="")
MAX_PIXELS = 1 << 28


class Header(NamedTuple):
    """What is known of an image before it is decoded."""

    format: str | None  # None for pixels that were never encoded
    height: int
    width: int
    channels: int  # as TensorFlow counts them: a palette is expanded, a colour key is not
    depth: int = 8  # bits per decoded sample: 8 or 16
    orientation: int = 1  # EXIF's number
    keyed: bool = False  # one colour is transparent, and decoding adds an alpha channel for it
    losses: tuple[str, ...] = ()  # the conversions that decoding itself makes


class Picture(abc.ABC):
    """An opened image, for use by one thread."""

    header: Header

    @abc.abstractmethod
    def decode(self, shrink: int = 1, grey: bool = False) -> Pixels:
        """The pixels as they lie in the file, not turned upright. Raises `BadValue`.

        `shrink` comes from `shrink_for`, and divides both sides, rounding up. With `grey`, a
        decoder may leave the colour out if that saves it work.
        """

    @abc.abstractmethod
    def decode_cost(self, shrink: int = 1) -> int:
        """The most bytes that `decode` needs, its result included."""

    def shrink_for(self, height: int, width: int) -> int:
        """How much `decode` can shrink the image on its way to that size, at no visible loss."""
        return 1


class Storable(Picture):
    """A JPEG or a PNG, whose own bytes can be stored."""

    data: bytes
    portable = True  # False if the bytes must be converted for consumers to read them alike

    @abc.abstractmethod
    def verify(self) -> None:
        """Proves that `data` decodes, more cheaply than `decode`. Raises `BadValue`."""

    @abc.abstractmethod
    def verify_cost(self) -> int:
        """The most bytes that `verify` needs."""


def check_size(height: int, width: int) -> None:
    """Refuses an image that is empty, or too large to decode."""
    if height < 1 or width < 1:
        raise BadValue(f"the image is {height}x{width}; it needs at least one pixel")
    if height * width > MAX_PIXELS:
        raise BadValue(
            f"the image is {height}x{width}, over the limit of {MAX_PIXELS:,} pixels; "
            "cut it into tiles"
        )


def damaged(format: str, fault: str) -> BadValue:
    """The refusal of a broken file."""
    return BadValue(f"the {format} is damaged ({fault}); replace it or leave it out")
