"""From an opened picture to the value that is stored."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recstream._failures import BadValue
from recstream._images import jpeg, jpeg_markers, png_chunks, png_encoder
from recstream._images.geometry import Geometry, Size
from recstream._images.job import Job
from recstream._images.picture import Header, Picture, Pixels, Storable
from recstream._images.sources import PixelInput
from recstream._images.transform import has_alpha, has_colour, squeezed, transform, transform_cost
from recstream._message import Advice, spelled

_SHRINK_IT = Advice(spelled("shrink it with {max_side}"))
CHANNELS: dict[str | None, int] = {"L": 1, "RGB": 3, "RGBA": 4}

_MAX_SIDES = {"JPEG": jpeg_markers.MAX_SIDE, "PNG": png_chunks.MAX_SIDE}
_MOST_PLANS = 256  # most sources have a few common sizes
_MAX_SAMPLES = (1 << 29) - 1  # TensorFlow's decoders refuse more


class Options(NamedTuple):
    """What is asked of stored images, checked and in one spelling."""

    format: str = "auto"
    quality: int = 95
    mode: str | None = None
    size: Size | None = None
    max_side: int | None = None
    exif: str = "apply"
    check: str = "decode"


class Target(NamedTuple):
    """What will be stored for one image."""

    format: str  # "JPEG", "PNG" or "RAW"
    geometry: Geometry
    channels: int
    depth: int


@lru_cache(_MOST_PLANS)
def target_for(header: Header, options: Options) -> Target:
    """Applies `options` to a header. Raises `BadValue` if the result is too large."""
    format = options.format.upper()
    if format == "AUTO":
        format = "JPEG" if header.format == "JPEG" and options.mode != "RGBA" else "PNG"
    channels = CHANNELS.get(options.mode, header.channels)
    if format == "JPEG" and has_alpha(channels):
        channels -= 1
    geometry = Geometry.of(header, options.exif == "apply", options.size, options.max_side)
    if excess := too_large(format, geometry.stored, channels):
        raise BadValue(f"{excess}; " + _SHRINK_IT)
    return Target(format, geometry, channels, header.depth if format == "PNG" else 8)


def too_large(format: str, size: Size, channels: int) -> str | None:
    """Why consumers could not decode an image of that size, if they could not."""
    if format not in _MAX_SIDES:
        return None
    height, width = size
    if max(size) > _MAX_SIDES[format]:
        return f"{height}x{width} is over {format}'s limit of {_MAX_SIDES[format]:,} pixels a side"
    if height * width * channels > _MAX_SAMPLES:
        return f"{height}x{width}x{channels} is over TensorFlow's limit of {_MAX_SAMPLES:,} samples"
    return None


def store(picture: Picture, target: Target, options: Options, job: Job) -> bytes | Pixels:
    """The picture's own bytes if they meet `target`, and else new ones, or raw pixels."""
    header = picture.header
    if isinstance(picture, Storable) and picture.portable and _meets(header, target):
        if options.check == "decode":
            with job.working(picture.verify_cost()):
                picture.verify()
        return picture.data

    geometry = target.geometry
    shrink = picture.shrink_for(*geometry.before_turning) if geometry.resized else 1
    cost, changes = _plan(header, target, shrink)
    with job.working(picture.decode_cost(shrink) + cost):
        value = _convert(picture, shrink, target, options.quality)
    for change in changes:
        job.converted(change)
    return value


@lru_cache(_MOST_PLANS)
def _plan(header: Header, target: Target, shrink: int) -> tuple[int, tuple[str, ...]]:
    """The bytes that a conversion needs once it has decoded, and the changes that it makes."""
    _, geometry, channels, depth = target
    cost = transform_cost(header, shrink, geometry, channels, depth) + _encode_cost(target)
    return cost, tuple(_changes(header, target))


def _meets(header: Header, target: Target) -> bool:
    return (
        header.format == target.format
        and header.channels == target.channels
        and target.geometry.orientation == 1
        and not target.geometry.resized
    )


def _convert(picture: Picture, shrink: int, target: Target, quality: int) -> bytes | Pixels:
    format, geometry, channels, depth = target
    decoded = picture.decode(shrink, grey=not has_colour(channels))
    pixels = transform(decoded, picture.header, shrink, geometry, channels, depth)
    if format == "JPEG":
        return jpeg.encode(pixels, quality)
    if format == "PNG":
        return png_encoder.encode(pixels)
    if (
        isinstance(picture, PixelInput)
        and picture.borrowed
        and np.may_share_memory(pixels, decoded)
    ):
        pixels = pixels.copy()  # the result waits its turn, while the caller moves on
    return squeezed(pixels)


def _encode_cost(target: Target) -> int:
    height, width = target.geometry.stored
    if target.format == "JPEG":
        return jpeg.encode_cost(height, width)
    if target.format == "PNG":
        return png_encoder.encode_cost(height, width * target.channels * target.depth // 8)
    return 0


def _changes(header: Header, target: Target) -> list[str]:
    """How an image that went through decoding differs from its source."""
    changes = list(header.losses)
    if header.format not in (None, target.format) and target.format != "RAW":
        changes.append(f"{header.format} to {target.format}")
    if has_alpha(header.channels + header.keyed) != has_alpha(target.channels):
        changes.append("alpha added" if has_alpha(target.channels) else "alpha dropped")
    if has_colour(header.channels) != has_colour(target.channels):
        changes.append("grey to RGB" if has_colour(target.channels) else "RGB to grey")
    if header.depth > target.depth:
        changes.append("16 to 8 bits")
    if target.geometry.orientation != 1:
        changes.append("turned upright")
    if target.geometry.resized:
        changes.append("resized")
    return changes
