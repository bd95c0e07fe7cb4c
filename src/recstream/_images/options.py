"""The options that control how images are stored."""

from __future__ import annotations

from typing import Literal, NamedTuple

from recstream._images.geometry import Size

ImageFormat = Literal["auto", "jpeg", "jpg", "png", "raw"]
Mode = Literal["L", "RGB", "RGBA", "gray", "grey"]
Exif = Literal["apply", "ignore"]
Check = Literal["decode", "header"]

CHANNELS: dict[Mode | None, int] = {"L": 1, "RGB": 3, "RGBA": 4}


class Options(NamedTuple):
    """The arguments of `rs.Image`, validated and in their canonical spelling."""

    format: ImageFormat = "auto"
    quality: int = 95
    mode: Mode | None = None
    size: Size | None = None
    max_side: int | None = None
    exif: Exif = "apply"
    check: Check = "decode"
