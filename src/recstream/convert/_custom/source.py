"""The source that calls a user's `load`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from recstream import Boxes, RecordError
from recstream._core.crc import crc32c
from recstream._failures import BadValue
from recstream._fields.groups import flattened, nest_of
from recstream._fields.records import blame
from recstream.convert._classes.ids import DROPPED
from recstream.convert._classes.label_map import FILE_NAME
from recstream.convert._classes.names import clean
from recstream.convert._classes.relabelling import Relabelling, inside
from recstream.convert._custom.boxes import as_tuples, repair
from recstream.convert._custom.items import GROUP, Items
from recstream.convert._engine import Request, Strata
from recstream.convert._engine.loading import Loaded
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import File

_SAMPLE = 4  # items; few, because loading one may be slow


class Custom(Loaded):
    sample_size = _SAMPLE
    on_a_bad_file = "A resume needs the same items, so repair or skip this one, but keep it"

    def __init__(
        self,
        items: Items,
        load: Callable[[Any], Any],
        schema: Mapping[str, Any] | None,
        request: Request,
    ) -> None:
        self._items, self._load = items, load
        self.count, self.schema = len(items.names), schema
        self.fingerprint = fingerprint(items.names, ascii(items.labels), items.label_numbers)
        self.columns = {GROUP: items.groups}
        self.listing_findings = items.findings()
        # An invalid schema is left for the writer to reject.
        is_declared = isinstance(schema, Mapping) and bool(schema)
        self._fields = fields = flattened(schema) if schema and is_declared else {}
        self._nest = nest_of(fields)
        self._boxes = {n: inside(f) for n, f in fields.items() if isinstance(inside(f), Boxes)}
        self._relabelling = relabelling = Relabelling.of(fields, None, request.edit)
        if relabelling:
            self.schema, self.classes = relabelling.schema, relabelling.classes
            self.classes.is_given = True
            self.counted = "box" if relabelling.has_boxes else "record"
            if relabelling.has_boxes:
                self.attachments = {FILE_NAME: self.classes.as_label_map()}
        self._strata = self._by_label() if items.labels else None
        digests = [crc32c(ascii(label).encode()) for label in items.labels]
        self.files = items.files((lambda n: digests[items.label_numbers[n]]) if digests else None)

    def strata(self) -> Strata | None:
        return self._strata

    def load(self, index: int, file: File) -> tuple[Any, list[int]]:
        try:
            record = self._load(self._items.all[index])
        except RecordError:
            raise
        except Exception as error:
            reason = "load failed with " + blame(error).reason
            raise RecordError(reason, source=os.fsdecode(self.files[index])) from error
        if record is None or self._relabelling is None:
            return record, []
        try:
            flat = dict(self._nest.flatten(record))
        except BadValue:
            return record, []  # the writer will reject it
        return self._mended(flat, self._relabelling)

    def _mended(self, record: dict[str, Any], relabelling: Relabelling) -> tuple[Any, list[int]]:
        listed = [name for name, field in self._boxes.items() if as_tuples(record, name, field)]
        if relabelling(record) is None:
            return None, []
        for name in listed:
            image = self._boxes[name].image
            names = relabelling.classes.ids if name == relabelling.name else {}
            record[name] = repair(
                record[name], self._boxes[name], self._fields.get(image), record.get(image), names
            )
        value = record.get(relabelling.name)
        labels = [box[0] for box in value] if relabelling.name in listed and value else [value]
        return record, [label for label in labels if type(label) is int]

    def _by_label(self) -> Strata:
        """Groups the items by class. It also excludes items of dropped classes before loading."""
        relabelling, numbers = self._relabelling, np.asarray(self._items.label_numbers)
        ids = [relabelling.id_of(label) if relabelling else None for label in self._items.labels]
        known: dict[int | None, str] = (
            {id_: name for name, id_ in self.classes.ids.items()} if self.classes else {}
        )
        names = [
            known.get(id_) or clean(str(label))
            for id_, label in zip(ids, self._items.labels, strict=True)
        ]
        if relabelling and not relabelling.has_boxes and DROPPED in ids:
            self.wanted = np.array([id_ != DROPPED for id_ in ids])[numbers]
        merged = {name: number for number, name in enumerate(dict.fromkeys(names))}
        return Strata(np.array([merged[name] for name in names])[numbers], dict(enumerate(merged)))
