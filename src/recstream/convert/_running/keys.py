"""A schema, spelled out as the keys that its records have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import recstream as rs

SIDES = ("xmin", "ymin", "xmax", "ymax")
CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4}  # by an image's mode
_DESCRIPTION = {"height": "int64", "width": "int64", "channels": "int64", "format": "str"}


@dataclass(frozen=True)
class Key:
    name: str
    dtype: str = "bytes"
    shape: tuple[int | None, ...] = ()  # of one step, in a sequence
    as_bytes: bool = False
    optional: bool = False
    sequence: bool = False
    image: rs.Image | None = None
    classes: Mapping[str, int] | None = None
    mask_of: str | None = None  # the key of its image, if it is a mask
    box_on: str | None = None  # the same, if it is a part of boxes

    @property
    def is_blob(self) -> bool:
        return self.dtype in ("bytes", "str")

    @property
    def is_one_size(self) -> bool:
        """Whether it holds images that are declared to have one shape."""
        return bool(self.image and self.image.size and self.image.mode)

    def sibling(self, name: str) -> str:
        """The key under which `describe` stores that fact about this image."""
        return self.name[: self.name.rfind("/") + 1] + name


def keys_of(schema: Mapping[str, Any] | None, format: str | None) -> list[Key]:
    fields = (schema or {}).items()
    return [key for name, field in fields for key in _keys(Key(name), field, format)]


def _keys(key: Key, field: Any, format: str | None) -> list[Key]:
    if isinstance(field, rs.Optional):
        return _keys(replace(key, optional=True), field.field, format)
    if isinstance(field, rs.Sequence):
        return _keys(replace(key, sequence=True), field.field, format)
    if isinstance(field, rs.Mask):
        return [replace(key, image=rs.Image("png", mode="L"), mask_of=field.image)]
    if isinstance(field, rs.Boxes):
        parts = {f"bbox/{side}": "float32" for side in SIDES}
        parts |= {"class/label": "int64"} | ({"class/text": "str"} if format != "hdf5" else {})
        return [
            replace(
                key,
                name=f"{key.name}/{part}",
                dtype=dtype,
                shape=(None,),
                box_on=field.image,
                classes=field.names if part == "class/label" else None,
            )
            for part, dtype in {**parts, **field.extra}.items()
        ]
    if isinstance(field, rs.Array):
        return [replace(key, dtype=field.dtype, shape=field.shape, as_bytes=field.as_bytes)]
    if isinstance(field, rs.Label):
        return [replace(key, dtype="int64", classes=field.names)]
    if isinstance(field, rs.Image):
        facts = _DESCRIPTION.items() if field.describe else ()
        siblings = [replace(key, name=key.sibling(name), dtype=dtype) for name, dtype in facts]
        return [replace(key, image=field), *siblings]
    return [replace(key, dtype=field)]
