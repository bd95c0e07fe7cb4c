"""The image field that a converter's options ask for."""

from __future__ import annotations

from typing import Any

from recstream import Image
from recstream._message import Option, spelled
from recstream.errors import SchemaError, UsageError

_PASSED_ON = ("quality", "size", "max_side", "exif", "check")  # to `Image`, as they are
IMAGE_OPTIONS = ("image_format", "mode", *_PASSED_ON)


def take_image_field(format: str, options: dict[str, Any], describe: bool = False) -> Image:
    """Takes the image's options out of `options`, and adds the defaults for `format`."""
    image_format, mode = options.pop("image_format", None), options.pop("mode", None)
    given = {name: value for name in _PASSED_ON if (value := options.pop(name, None)) is not None}
    if image_format is not None:
        try:
            image_format = Image(image_format).format
        except SchemaError:
            raise UsageError(
                Option("image_format")
                + f' must be "auto", "jpeg", "png" or "raw", not {image_format!r}'
            ) from None
    if format == "idx":
        if image_format in ("jpeg", "png"):
            raise UsageError(
                spelled('IDX holds only raw pixels; drop {image_format} or use {format="hdf5"}')
            )
        image_format, mode = "raw", mode or "L"
    elif format == "hdf5":
        image_format = image_format or ("raw" if "size" in given else "auto")
        # Without a mode, whichever image the shuffle put first would decide the channels.
        mode = mode or ("RGB" if image_format == "raw" else None)
    return Image(image_format or "auto", mode=mode, describe=describe, **given)
