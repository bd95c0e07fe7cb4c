"""All the guesses about the meaning of undeclared values, such as those in other tools' files."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._fields.boxes import SIDES
from recstream._fields.image import sibling
from recstream._images.formats import PREFIX_SIZE, identify

SAMPLE_SIZE = 16  # the number of records that guesses are based on

# Formats whose signatures are unlikely to occur in other data by chance.
_EVIDENT = ("JPEG", "PNG", "GIF", "WebP")
_LONGEST_DIGEST = 64  # among millions of digests, some will start like a JPEG
_HEADER_SIZE = 1 << 20  # a JPEG's size may come after its thumbnails and colour profile
_PNG_DEPTH_AT = 24

_IMAGE_KEY = re.compile(r"(.*/)?image/(.*/)?encoded")
_MASK_KEY = re.compile(r".*(mask|segmentation).*")
_ANNOTATION_KEY = re.compile(r"(.*/)?(annotations?|labels?|target)")
LABEL_KEY = re.compile(r"(.*/)?(labels?|class|target|y)(/label)?")
CAPTION_KEY = re.compile(r"(.*/)?captions?(/text)?|txt|text")
CLASS_MASK_KEY = re.compile(r"(.*/)?(image/segmentation/[^/]+/encoded|segmentation_mask)")
USUAL_INSTANCE_KEY = "image/object/mask"
FILE_NAME_KEY = re.compile(r"(.*/)?file_?name")


class ImageHeader(NamedTuple):
    format: str
    height: int
    width: int
    mode: str  # Pillow's name for the mode


class BoxKeys(NamedTuple):
    """The keys of a set of boxes. Only the first side is certain to be in a record."""

    sides: list[str]
    label: str
    text: str
    prefix: str  # shared by all these keys


def is_blob(value: Any) -> bool:
    """Whether the value is bytes, or a vector of uint8, which is how HDF5 stores bytes."""
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == np.uint8
    return is_vector or isinstance(value, bytes)


def holds_an_image(value: Any) -> bool:
    """Whether a value from the sample, or any item of a list, starts like an image."""
    return any(map(_evident_format, _blobs(value)))


def should_be_an_image(record: Mapping[str, Any], key: str) -> bool:
    """Whether a value is meant to be an image. This test is strict enough for millions of records.

    Either the key must suggest an image, or the bytes must start like an image and be too long for
    a digest.
    """
    if not (blobs := _blobs(record[key])):
        return False
    if _IMAGE_KEY.fullmatch(key):
        # TF-Slim also stores raw pixels under such a key, and marks them in the `format` key.
        format = record.get(sibling(key, "format"))
        if not (isinstance(format, (str, bytes)) and format.lower() in ("raw", b"raw")):
            return True
    return any(len(blob) > _LONGEST_DIGEST and _evident_format(blob) for blob in blobs)


def image_header(value: Any) -> ImageHeader | None:
    """Returns the header of an encoded image, or None if `value` is not one."""
    if not is_blob(value) or not (format := _evident_format(value)):
        return None
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(bytes(value[:_HEADER_SIZE])), "r", [format]) as image:
                return ImageHeader(format, image.height, image.width, image.mode)
    except Exception:  # Pillow raises many kinds of error on arbitrary bytes
        return None


def is_deep_png(value: Any) -> bool:
    """Whether the value is a PNG with 16 bits per sample."""
    is_png = isinstance(value, bytes) and _evident_format(value) == "PNG"
    return is_png and value[_PNG_DEPTH_AT : _PNG_DEPTH_AT + 1] == b"\x10"


def as_picture(value: Any) -> NDArray[Any] | None:
    """Returns the array as (height, width, channels), or None if it cannot be an image."""
    if isinstance(value, list) and value:  # a sequence is judged by its first step
        value = value[0]
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf" or not value.size:
        return None
    if value.ndim == 2:
        return value[..., None]
    if value.ndim == 3 and value.shape[2] <= 4:
        return value
    return np.moveaxis(value, 0, 2) if value.ndim == 3 and len(value) in (1, 3) else None


def is_mask(key: str, picture: NDArray[Any]) -> bool:
    return bool(_MASK_KEY.fullmatch(key)) and picture.shape[2] == 1 and picture.dtype.kind != "f"


def may_be_a_mask(key: str, header: ImageHeader) -> bool:
    """Whether the image's pixels may be class ids. Class ids are never stored in a JPEG."""
    is_named_so = _MASK_KEY.fullmatch(key) or _ANNOTATION_KEY.fullmatch(key)
    return bool(is_named_so) and header.format != "JPEG"


def is_instance_key(key: str, keys: Collection[str]) -> bool:
    """Whether the Object Detection API would store a mask for each box under this key."""
    return key == USUAL_INSTANCE_KEY or (key.endswith("mask") and boxes_key(key) in keys)


def boxes_key(instance_key: str) -> str:
    return instance_key.removesuffix("mask") + "bbox/xmin"


def image_key(mask_key: str, keys: Collection[str]) -> str | None:
    """Returns the key of the nearest image above a mask's key."""
    steps = mask_key.split("/")
    for depth in reversed(range(len(steps))):
        for key in ("/".join([*steps[:depth], name]) for name in ("encoded", "image")):
            if key in keys and key != mask_key:
                return key
    return None


def text_key(label_key: str) -> str:
    """Returns the key that may hold the class name for a label."""
    return label_key.removesuffix("label") + "text"


def box_keys(keys: Collection[str]) -> Iterator[BoxKeys]:
    """Finds boxes under the keys of the Object Detection API or of the ImageNet converter."""
    for prefix in (key.removesuffix("bbox/xmin") for key in keys if key.endswith("bbox/xmin")):
        sides = [f"{prefix}bbox/{side}" for side in SIDES]
        label = next((k for k in (f"{prefix}class/label", f"{prefix}bbox/label") if k in keys), "")
        yield BoxKeys(sides, label, f"{prefix}class/text", prefix)


def _blobs(value: Any) -> list[Any]:
    return list(filter(is_blob, value if isinstance(value, list) else [value]))


def _evident_format(blob: Any) -> str | None:
    """Returns the image format that the first bytes show, in capitals as Pillow names it."""
    try:
        format = identify(bytes(blob[:PREFIX_SIZE]))
    except BadValue:
        return None
    return format.upper() if format in _EVIDENT else None
