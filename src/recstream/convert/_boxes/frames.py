"""Tells in which frame an image's boxes were drawn. Annotation tools differ on EXIF."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recstream import RecordError
from recstream._message import Advice, spelled
from recstream.convert._boxes.repair import Size

_SAY_WHICH = Advice(
    spelled(
        'pass {exif="apply"} if the annotation tool showed it upright, and else {exif="ignore"}'
    )
)

_SAME_ASPECT = 0.02


class Frame(NamedTuple):
    size: Size  # by which the boxes become fractions
    upright: bool  # else they were drawn on the pixels as they lie in the file
    scaled: bool  # they were drawn on a larger or smaller copy


def frame_of(size: Size, orientation: int, declared: Size | None, exif: str | None) -> Frame:
    """`size` is that of the pixels in the file. Raises `RecordError` rather than guess."""
    sizes = {False: size, True: size[::-1] if orientation >= 5 else size}
    fitting = [way for way in sizes if declared == sizes[way]] or [
        way for way in sizes if declared is None or _same_aspect(declared, sizes[way])
    ]
    if declared is not None and not fitting:
        raise RecordError(
            f"its annotation is for an image {declared[1]:g} wide and {declared[0]:g} high, but "
            f"it is {size[1]} wide and {size[0]} high, so its boxes cannot be placed; "
            "correct the annotation, or restore the image"
        )
    if len(fitting) > 1 and orientation != 1 and exif is None:
        raise RecordError(
            f"it has EXIF orientation {orientation}, and nothing tells whether its boxes were "
            "drawn on it upright or as it is stored; " + _SAY_WHICH
        )
    upright = fitting[0] if len(fitting) == 1 else exif != "ignore"
    return Frame(declared or sizes[upright], upright, declared not in (None, sizes[upright]))


@contextmanager
def reading(image: str | os.PathLike[str]) -> Iterator[None]:
    """Makes a failure to read that file, or to place its boxes, a `RecordError` that names it."""
    try:
        yield
    except RecordError as error:
        raise RecordError(error.reason, source=os.fspath(image)) from error
    except OSError as error:
        reason = f"cannot be read ({error.strerror}); check the folder of the images"
        raise RecordError(reason, source=os.fspath(image)) from error


def _same_aspect(one: Size, other: Size) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=_SAME_ASPECT)
