"""The image field that a converter's options ask for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recstream import Image, RecordError
from recstream.errors import _UsageError

_NAMES = ("quality", "size", "max_side", "exif", "check")
# Where the image field's refusal of a second shape turns to the schema, which a converter's
# user never sees.
_DECLARE_A_SIZE = ", but this format needs one shape; declare"
GIVE_A_SIZE = "stretch them all to one with size=HxW"


def take_image_field(format: str, options: dict[str, Any], describe: bool = False) -> Image:
    """Takes the image's options out of `options`, and adds the defaults for `format`."""
    image_format, mode = options.pop("image_format", None), options.pop("mode", None)
    given = {name: value for name in _NAMES if (value := options.pop(name, None)) is not None}
    if image_format not in (None, "auto", "jpeg", "png", "raw"):
        raise _UsageError(
            f'image_format must be "auto", "jpeg", "png" or "raw", not {image_format!r}'
        )
    if format == "idx":
        if image_format in ("jpeg", "png"):
            raise _UsageError(
                f'IDX holds only raw pixels; drop image_format="{image_format}" or use '
                'format="hdf5"'
            )
        image_format, mode = "raw", mode or "L"
    elif format == "hdf5":
        image_format = image_format or ("raw" if "size" in given else "auto")
        # Without a mode, whichever image the shuffle put first would decide the channels.
        mode = mode or ("RGB" if image_format == "raw" else None)
    return Image(image_format or "auto", mode=mode, describe=describe, **given)


def is_another_size(reason: str) -> bool:
    """Whether a sound image was refused only because the first one had another size."""
    return _DECLARE_A_SIZE in reason


@contextmanager
def naming_the_size_option() -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        if is_another_size(error.reason):
            reason = f"{error.reason.partition(_DECLARE_A_SIZE)[0]}; {GIVE_A_SIZE}"
            error.args = (str(error).replace(error.reason, reason),)
            error.reason = reason
        raise
