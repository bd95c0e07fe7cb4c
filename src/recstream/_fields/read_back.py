"""Converts records as a format reads them, keyed by column, back to the values of their fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from recstream._fields.array import as_field
from recstream._fields.base import Traits
from recstream._fields.image import Image
from recstream._fields.specs import columns_of
from recstream._message import Advice
from recstream.errors import UsageError

Record = dict[str, Any]

_WRITE_IT_AGAIN = Advice(
    "; write it again with size or describe declared",
    for_converter="; keep its format, and drop nothing",
)


class StoredField:
    """A schema entry, and the keys that hold its values in a record that was read."""

    def __init__(self, name: str, entry: Any, traits: Traits | None = None) -> None:
        self.field = as_field(entry)._fit(traits) if traits else as_field(entry)
        columns = self.field._columns(name)
        self.keys = [column.key for column in columns]
        self.image = columns[0].image

    def decode(self, record: Record) -> Any:
        """Returns the field's pixels. Only for a field that has an `image`. Raises `BadValue`."""
        return self.field._decode([record.get(key) for key in self.keys])


class Restorer:
    """Turns records that were stored under the schema `was` into inputs that `schema` accepts.

    `schema` may omit some of the stored keys. `traits` describes the format that was read.

    A stored image already matches its declaration, so writing it again leaves its bytes unchanged.
    Its boxes and masks are therefore unchanged too.
    """

    def __init__(self, was: Mapping[str, Any], schema: Mapping[str, Any], traits: Traits) -> None:
        self._not_given = {column.key for column in columns_of(was)} - schema.keys()
        self._images = {name: field for name, field in schema.items() if isinstance(field, Image)}
        fields = [(name, StoredField(name, entry, traits)) for name, entry in schema.items()]
        self._changed = [(name, each) for name, each in fields if not each.field._stored_as_given]
        self._changed.sort(key=lambda item: item[1].field._follows is not None)  # images first
        for name, each in self._changed:
            if each.image and not (each.image.size or each.image.size_keys):
                raise UsageError(
                    f"field {name!r} is raw pixels whose size is not stored, so it can only "
                    "be copied as it is" + _WRITE_IT_AGAIN
                )
        self.needed = bool(self._not_given or self._changed)

    def __call__(self, stored: Record) -> Record:
        record = {key: value for key, value in stored.items() if key not in self._not_given}
        for name, each in self._changed:
            if each.keys[0] in stored:
                frame = None
                if (image := each.field._follows) is not None:
                    frame = self._images[image].inspect(record[image]).stored_size
                record[name] = each.field._restore([stored[key] for key in each.keys], frame)
        return record
