"""What a dataset's records hold: from its manifest, from its files, or from a sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from recstream._dataset.found import Found, Shard
from recstream._dataset.ours import columns_of
from recstream._fields.base import Column
from recstream._fields.specs import Spec, declaration, declaration_of
from recstream.errors import SchemaError


@dataclass(frozen=True)
class Contents:
    spec: Spec | None = None  # if it was declared
    columns: list[Column] | None = None  # None for payloads
    metadata: dict[str, Any] | None = None

    @classmethod
    def of(cls, found: Found) -> Contents:
        spec, metadata = found.settings.get("schema"), found.settings.get("metadata")
        if found.shards and not found.settings:
            spec, metadata = found.shards[0].reader.embedded()
        if spec and found.format:
            if found.format.file_per_column and found.shards:  # only some may have been picked
                keys = found.shards[0].files
                spec = [entry for entry in spec if entry["name"] in keys] or spec
            try:
                return cls(spec, columns_of(spec, found.format), metadata)
            except (TypeError, KeyError, ValueError, AttributeError, IndexError):
                pass  # a file's own description is damaged, and its columns must tell
        return cls(None, _shown(found.shards), metadata)

    def schema(self) -> dict[str, Any] | None:
        """None also for columns that no field could hold."""
        if self.spec:
            return declaration(self.spec)
        try:
            return declaration_of(self.columns) if self.columns else None
        except SchemaError:
            return None

    def columns_for(self, shard: Shard) -> list[Column] | None:
        """What to give its reader. Only TFRecord needs telling what other tools' files hold."""
        declared = self.spec is not None and shard.format != "idx"
        return self.columns if declared or shard.format == "tfrecord" else None


def _shown(shards: list[Shard]) -> list[Column] | None:
    for shard in shards:
        if shard.format != "tfrecord" or any(True for _ in shard.reader.read(0, 1)):
            return shard.reader.columns() or None
    return None
