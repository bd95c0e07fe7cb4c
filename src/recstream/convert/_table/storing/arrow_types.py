"""Chooses the field for a Parquet or Arrow column. Nulls and list lengths come from the data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recstream import Array, File, Label, Optional, Sequence
from recstream._fields.arrow import is_list, opened_type
from recstream._fields.arrow_types import entry_of
from recstream._fields.hugging_face import Feature
from recstream._formats.base import Format
from recstream.convert._engine.request import ImageOptions
from recstream.convert._table.storing.column_types import Range
from recstream.errors import SchemaError

_types = pa.types
_SUFFIX = re.compile(r"\.([a-z0-9]{1,8})\Z", re.IGNORECASE | re.ASCII)
# Signatures of the image formats that `rs.Image` would re-encode.
_OTHER_IMAGES = {"webp": b"RIFF", "gif": b"GIF8", "bmp": b"BM", "tiff": (b"II*\0", b"MM\0*")}


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Returns the type without the encodings that cannot be concatenated or reordered."""
    if isinstance(kind, pa.FixedShapeTensorType):
        return kind
    kind = opened_type(kind)
    if _types.is_struct(kind):
        return pa.struct([(field.name, plain_type(field.type)) for field in kind])
    if _types.is_map(kind):
        return pa.list_(plain_type(kind.field(0).type))
    if _types.is_fixed_size_list(kind):
        return pa.list_(plain_type(kind.value_type), kind.list_size)
    if is_list(kind):
        return pa.large_list(plain_type(kind.value_type))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)


class ArrowType:
    """The type of a column, a struct member or a list's items. `kind` comes from `plain_type`."""

    def __init__(self, kind: pa.DataType, feature: Feature) -> None:
        self.kind, self.range = kind, Range()
        self.file, self.classes = feature.file(kind), feature.classes(kind)
        self.filled = self.nulls = 0
        self.unstored = 0  # the number of files that have only a path and no bytes
        # The suffix of the first image that is not JPEG or PNG.
        self.other_images: str | None = None
        self._suffix: str | None = None
        self._lengths: set[int] = set()
        self._inner: dict[str, ArrowType] = {}
        if is_list(kind):
            self._inner = {"": ArrowType(kind.value_type, feature.item())}
        elif _types.is_struct(kind) and not self.file:
            self._inner = {f.name: ArrowType(f.type, feature.member(f.name)) for f in kind}

    def within(self) -> Iterator[ArrowType]:
        """Yields this type and all the types nested in it."""
        yield self
        for inner in self._inner.values():
            yield from inner.within()

    def see(self, cells: pa.Array) -> None:
        self.nulls += cells.null_count
        cells = cells.drop_null() if cells.null_count else cells
        self.filled += len(cells)
        if not len(cells):
            return
        if self.file:
            self._see_files(cells.field("bytes"), cells.field("path"))
        elif is_list(self.kind):
            self._lengths.update(n.as_py() for n in pc.min_max(cells.value_lengths()).values())
            self._inner[""].see(cells.flatten())
        elif self._inner:
            for name, member in self._inner.items():
                member.see(cells.field(name))
        elif _types.is_integer(self.kind) or _types.is_floating(self.kind):
            self.range.see_numbers(cells)

    def entry(self, format: Format, images: ImageOptions) -> Any:
        """Returns the schema entry, not wrapped in `Optional`.

        Raises `SchemaError` if none fits.
        """
        if self.file:
            return self._file_field(format, images)
        if self.classes and self.range.least >= 0:
            return Label(self.classes)
        if is_list(self.kind):
            return self._list_field(format, images)
        if self._inner:
            wrap: Callable[[Any], Any] = Optional if format.traits.omits else lambda entry: entry
            entries = ((name, m, m.entry(format, images)) for name, m in self._inner.items())
            return {name: wrap(entry) if m.nulls else entry for name, m, entry in entries}
        if _types.is_null(self.kind):
            return Array("str", ())
        traits = replace(format.traits, only_int=None, widest_inferred_int=None)
        field = entry_of(self.kind, [], is_all=False, nullable=False, traits=traits)
        if self.range.kinds and (self.kind == pa.float64() or not format.holds(field.dtype)):
            return Array(self.range.dtype(format), ())
        return field

    def _list_field(self, format: Format, images: ImageOptions) -> Any:
        items = self._inner[""]
        if any(each.nulls for each in items.within()):
            raise SchemaError("its lists have nulls")
        inner = items.entry(format, images)
        if not isinstance(inner, Array) or None in inner.shape:
            return Sequence(inner)
        length = (
            max(self._lengths) if len(self._lengths) == 1 else getattr(self.kind, "list_size", 0)
        )
        return Array(inner.dtype, (length or None, *inner.shape))

    def _file_field(self, format: Format, images: ImageOptions) -> Any:
        if self.file != "image":
            return File(self._suffix or str(self.file))
        if images.given() or not format.holds("bytes"):
            return images.field(format)
        if self.other_images:
            return File(self.other_images)
        return replace(images, exif="ignore").field(format)

    def _see_files(self, data: pa.Array, paths: pa.Array) -> None:
        self.unstored += data.null_count
        if not self._suffix and (found := _SUFFIX.search(str(paths[0].as_py()))):
            self._suffix = found[1]
        if self.file == "image" and not self.other_images:
            for start in pc.unique(pc.binary_slice(data.drop_null(), 0, 4)).to_pylist():
                suffixes = (name for name, sign in _OTHER_IMAGES.items() if start.startswith(sign))
                self.other_images = self.other_images or next(suffixes, None)
