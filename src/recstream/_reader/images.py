"""Decodes the declared and the guessed images in records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._fields.read_back import Record, StoredField
from recstream._fields.specs import columns_of
from recstream._formats.batches import Batch, as_values
from recstream._formats.reading import as_records
from recstream._images.geometry import Size
from recstream._images.sources import pixels_of
from recstream._problem import Problem
from recstream._reader import guesses
from recstream._reader.found import Shard
from recstream._reader.masks import masks_in, misfit


@dataclass(frozen=True)
class ImageKeys:
    """The keys of a dataset's records that hold images."""

    encoded: list[str]
    raw: list[str]
    declared: dict[str, StoredField]
    uniform: list[str]  # images that are declared to have the same shape in every record
    # Keys of instance masks that the sample did not show, for example because it had no boxes.
    possible: list[str]
    columns: dict[str, Column]

    @classmethod
    def find(cls, schema: dict[str, Any], sample: Iterable[Record]) -> ImageKeys:
        """Finds the declared images, and the keys that hold an image in any record of `sample`."""
        fields = {name: StoredField(name, entry) for name, entry in schema.items()}
        declared = {name: field for name, field in fields.items() if field.image}
        raw = [name for name, field in fields.items() if field.image and field.image.raw]
        seen = {key for record in sample for key in record if guesses.holds_an_image(record[key])}
        columns = {column.key: column for column in columns_of(schema)}
        uniform = [
            column.key
            for column in columns.values()
            if column.image
            and column.image.has_one_shape
            and not (column.optional or column.sequence)
        ]
        encoded = sorted(seen.union(declared).difference(raw))
        instances = {masks.key for masks in masks_in(columns, columns) if masks.are_instances}
        possible = sorted({guesses.USUAL_INSTANCE_KEY, *instances}.difference(encoded, raw))
        return cls(encoded, raw, declared, uniform, possible, columns)

    def widened(self, record: Record) -> ImageKeys:
        """Adds the keys that hold an image in `record`, or whose names say that they should."""
        others = (key for key in record if key not in self.encoded and key not in self.raw)
        more = [key for key in others if guesses.should_be_an_image(record, key)]
        return replace(self, encoded=self.encoded + more) if more else self

    def check(self, record: Record, shard: Shard, row: int) -> Problem | None:
        """Reports the record's first damaged image or mismatched mask.

        It keeps only one decoded image in memory at a time.
        """
        keys = [key for key in self.encoded + self.raw if record.get(key) is not None]
        # An empty list is checked only if the masks are declared. Other tools use an empty list to
        # mean that a record has no masks.
        declared = (
            key for key in self.possible if key in self.columns and self.columns[key].lies_on
        )
        keys += (key for key in declared if isinstance(record.get(key), list) and not record[key])
        try:
            sizes = {key: list(map(_size, self._pictures(record, key))) for key in keys}
        except BadValue as bad:
            return Problem(bad.reason, shard.path, row)
        for masks in masks_in(record, self.columns):
            if reason := misfit(masks, record, sizes):
                return Problem(f"field {masks.key!r}: {reason}", shard.path, row)
        return None

    def decode_record(self, record: Record) -> None:
        """Decodes the images in place. Raises `BadValue` at the first damaged image."""
        found = [
            key for key in self.possible if key in record and guesses.holds_an_image(record[key])
        ]
        for key in self.encoded + self.raw + found:
            if (value := record.get(key)) is not None:
                try:
                    if key in self.declared:
                        record[key] = self.declared[key].decode(record)
                    elif isinstance(value, list):
                        record[key] = list(map(_guessed, value))
                    else:
                        record[key] = _guessed(value)
                except BadValue as bad:
                    raise _in_field(key, bad) from None

    def _pictures(self, record: Record, key: str) -> Iterator[Any]:
        try:
            if key in self.declared:
                yield from _listed(self.declared[key].decode(record))
            else:
                yield from map(_guessed, _listed(record[key]))
        except BadValue as bad:
            raise _in_field(key, bad) from None

    def records_in(self, batch: Batch) -> list[Record]:
        """Splits a batch into records that have only the keys that `decode_record` needs."""
        images = [key for key in self.encoded + self.raw if key in batch]
        images += (key for key in self.possible if isinstance(batch.get(key), list))
        ready = [key for key in self.raw if isinstance(batch.get(key), np.ndarray)]
        keys = [
            key
            for name in images
            if name not in ready
            for key in (self.declared[name].keys if name in self.declared else [name])
        ]
        return as_records({key: as_values(batch[key]) for key in keys}) if keys else []

    def as_columns(self, records: list[Record]) -> Batch:
        """Gathers the images of records from `records_in` into columns.

        Images that are declared to have one shape are stacked, unless only some have 16 bits.
        """
        batch: Batch = {}
        for key in self.encoded + self.raw + self.possible:
            if records and key in records[0]:
                images = [record[key] for record in records]
                stacked = key in self.uniform and len({(i.shape, i.dtype) for i in images}) == 1
                batch[key] = np.stack(images) if stacked else images
        return batch


def _in_field(key: str, bad: BadValue) -> BadValue:
    return BadValue(f"field {key!r}: " + bad.reason)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _size(picture: Any) -> Size | None:
    has_one = isinstance(picture, np.ndarray) and picture.ndim in (2, 3)
    return (picture.shape[0], picture.shape[1]) if has_one else None


def _guessed(data: Any) -> Any:
    """Decodes an undeclared image. An empty value means "no image", and is returned unchanged."""
    if not guesses.is_blob(data):
        raise BadValue("it holds images in other records, but none in this one")
    return pixels_of(bytes(data)) if len(data) else data
