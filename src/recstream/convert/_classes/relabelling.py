"""Applies the class options to records that already have a schema."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from recstream import Boxes, Label, Optional
from recstream._fields.specs import with_classes
from recstream.convert._classes.ids import DROPPED, Classes
from recstream.convert._classes.names import Edit, clean

Record = dict[str, Any]


def inside(entry: Any) -> Any:
    """Returns the field of a schema entry, without any `Optional` around it."""
    return entry.field if isinstance(entry, Optional) else entry


class Relabelling:
    """Relabels the first `rs.Label` or `rs.Boxes` of a flat schema, which the report counts.

    `classes` are the user's classes for that field. If they are None, the field keeps its own
    classes, with `edit` applied.
    """

    def __init__(self, name: str, schema: Mapping[str, Any], classes: Classes | None, edit: Edit):
        self.name, self._field = name, inside(schema[name])
        self.has_boxes = isinstance(self._field, Boxes)
        self._names = {id_: each for each, id_ in self._field.names.items()}
        self.classes = classes or Classes(self._field.names, "the schema", edit)
        self.schema = dict(schema)
        if edit or self.classes.ids != dict(self._field.names):
            self.schema[name] = with_classes(schema[name], self.classes.ids)

    @classmethod
    def of(
        cls, schema: Mapping[str, Any] | None, classes: Classes | None, edit: Edit
    ) -> Relabelling | None:
        fields = (schema or {}).items()
        name = next((n for n, entry in fields if isinstance(inside(entry), (Label, Boxes))), None)
        return None if schema is None or name is None else cls(name, schema, classes, edit)

    @property
    def old_names(self) -> list[str]:
        return list(self._names.values())

    def id_of(self, label: Any) -> int | None:
        """Returns the new id for a class name or an old id: `DROPPED`, or None if it is unknown."""
        if isinstance(label, (np.generic, np.ndarray)) or getattr(label, "ndim", None) == 0:
            label = label.item() if not label.ndim else None
        name = self._names.get(label) if isinstance(label, int) else label
        return self.classes.find(name) if isinstance(name, str) else None

    def new_name(self, id_: int) -> str | None:
        """Returns the new name of the class with this old id, or None if it is not renamed."""
        return self.classes.edit.rename.get(clean(self._names.get(id_, "")))

    def __call__(self, record: Record) -> Record | None:
        """Relabels `record` in place and returns it, or returns None if its class is dropped.

        An unknown class, or a box that is not a tuple, is left for the writer to reject.
        """
        value = record.get(self.name)
        if not self.has_boxes:
            if (id_ := self.id_of(value)) is not None:
                record[self.name] = id_
            elif isinstance(value, int):
                record[self.name] = self._names.get(value, value)
            return None if id_ == DROPPED else record
        if isinstance(value, list):
            record[self.name] = list(self._boxes(value))
        return record

    def _boxes(self, boxes: list[Any]) -> Iterator[Any]:
        for box in boxes:
            if not isinstance(box, tuple) or not box:
                yield box
            elif (id_ := self.id_of(box[0])) is None:
                yield self._names.get(box[0], box[0]) if type(box[0]) is int else box[0], *box[1:]
            elif id_ != DROPPED:
                yield id_, *box[1:]
