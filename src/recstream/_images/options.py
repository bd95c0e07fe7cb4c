"""What is asked of stored images."""

from __future__ import annotations

from typing import NamedTuple

from recstream._images.geometry import Size

CHANNELS: dict[str | None, int] = {"L": 1, "RGB": 3, "RGBA": 4}


class Options(NamedTuple):
    """Checked, and in one spelling."""

    format: str = "auto"
    quality: int = 95
    mode: str | None = None
    size: Size | None = None
    max_side: int | None = None
    exif: str = "apply"
    check: str = "decode"
