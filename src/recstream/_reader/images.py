"""Decodes the images in records: those that are declared, and those that are guessed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recstream._failures import BadValue
from recstream._fields.read_back import Record, StoredField
from recstream._fields.specs import columns_of
from recstream._formats.batches import Batch, as_values
from recstream._formats.reading import as_records
from recstream._images.sources import pixels_of
from recstream._problem import Problem
from recstream._reader import guesses
from recstream._reader.found import Shard


@dataclass(frozen=True)
class ImageKeys:
    encoded: list[str]
    raw: list[str]
    declared: dict[str, StoredField]
    uniform: list[str]  # those that are declared to have one shape in every record

    @classmethod
    def find(cls, schema: dict[str, Any], sample: Iterable[Record]) -> ImageKeys:
        """The declared images, and the bytes that hold an image in some record of `sample`."""
        fields = {name: StoredField(name, entry) for name, entry in schema.items()}
        declared = {name: field for name, field in fields.items() if field.image}
        raw = [name for name, field in fields.items() if field.image and field.image.raw]
        seen = {key for record in sample for key in record if guesses.holds_an_image(record[key])}
        uniform = [
            column.key
            for column in columns_of(schema)
            if column.image
            and column.image.has_one_shape
            and not (column.optional or column.sequence)
        ]
        return cls(sorted(seen.union(declared).difference(raw)), raw, declared, uniform)

    def widened(self, record: Record) -> ImageKeys:
        """Also the keys that hold an image in `record`, or that by their name should."""
        others = (key for key in record if key not in self.encoded and key not in self.raw)
        more = [key for key in others if guesses.should_be_an_image(record, key)]
        return replace(self, encoded=self.encoded + more) if more else self

    def decode(self, record: Record, shard: Shard, row: int) -> Problem | None:
        """Changes `record`, up to the first image that is damaged."""
        try:
            self.decode_record(record)
        except BadValue as bad:
            return Problem(bad.reason, shard.path, row)
        return None

    def decode_record(self, record: Record) -> None:
        """As `decode`, but raises `BadValue`."""
        for key in self.encoded + self.raw:
            if (value := record.get(key)) is not None:
                try:
                    if key in self.declared:
                        record[key] = self.declared[key].decode(record)
                    elif isinstance(value, list):
                        record[key] = list(map(_guessed, value))
                    else:
                        record[key] = _guessed(value)
                except BadValue as bad:
                    raise BadValue(f"field {key!r}: " + bad.reason) from None

    def records_in(self, batch: Batch) -> list[Record]:
        """With only the keys that `decode_record` needs."""
        images = [key for key in self.encoded + self.raw if key in batch]
        ready = [key for key in self.raw if isinstance(batch.get(key), np.ndarray)]
        keys = [
            key
            for name in images
            if name not in ready
            for key in (self.declared[name].keys if name in self.declared else [name])
        ]
        return as_records({key: as_values(batch[key]) for key in keys}) if keys else []

    def as_columns(self, records: list[Record]) -> Batch:
        """The images of those from `records_in`, stacked if they are declared to have one shape."""
        batch: Batch = {}
        for key in self.encoded + self.raw:
            if records and key in records[0]:
                images = [record[key] for record in records]
                stacked = key in self.uniform and len({image.shape for image in images}) == 1
                batch[key] = np.stack(images) if stacked else images
        return batch


def _guessed(data: Any) -> Any:
    """An empty value means that there is no image."""
    if not guesses.is_blob(data):
        raise BadValue("it holds images in other records, but none in this one")
    return pixels_of(bytes(data)) if len(data) else data
