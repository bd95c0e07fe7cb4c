"""Types for the options that converters share. Only type checkers import this module."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypedDict

from recstream._images.options import Check, Exif, ImageFormat, Mode
from recstream._writer.keywords import Running


class Unseeded(Running, total=False):
    tfds: bool
    splits: Mapping[str, float] | str | None
    stratify: bool
    group_by: str | None
    group_pattern: str | None


class Shared(Unseeded, total=False):
    seed: int | None


class WithImages(Shared, total=False):
    image_format: ImageFormat | None
    mode: Mode | None
    quality: int | None
    size: tuple[int, int] | None
    max_side: int | None
    exif: Exif | None
    check: Check | None


class ClassOptions(TypedDict, total=False):
    keep_classes: str | Iterable[str] | None
    drop_classes: str | Iterable[str] | None
    rename_class: str | Mapping[str, str] | None


class UnseededWithClasses(Unseeded, ClassOptions, total=False):
    pass


class WithClasses(Shared, ClassOptions, total=False):
    pass


class WithImagesAndClasses(WithImages, ClassOptions, total=False):
    pass
