"""What a dataset's records hold: from its manifest, from its files, or from a sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from recstream._fields.base import Column
from recstream._fields.specs import Spec, declaration, declaration_of, stored_columns
from recstream._problem import Problem
from recstream._reader.found import Found, Shard
from recstream.errors import CorruptDataError, SchemaError


@dataclass(frozen=True)
class Contents:
    spec: Spec | None = None  # if it was declared
    columns: list[Column] | None = None  # None for payloads
    metadata: dict[str, Any] | None = None

    @classmethod
    def of(cls, found: Found) -> Contents:
        spec, metadata = found.spec, found.settings.metadata if found.settings else None
        if found.shards and not found.settings:
            spec, metadata = found.shards[0].reader.embedded()
        if spec and found.format:
            if found.format.file_per_column and found.shards:  # only some may have been picked
                keys = found.shards[0].files
                spec = [entry for entry in spec if entry["name"] in keys] or spec
            try:
                return cls(spec, stored_columns(spec, found.format.traits), metadata)
            except (TypeError, KeyError, ValueError, AttributeError, IndexError):
                pass  # a file's own description is damaged, and its columns must tell
        readers = (shard.reader for shard in found.shards)
        return cls(None, found.format.columns_of(readers) if found.format else None, metadata)

    def schema(self) -> dict[str, Any] | None:
        """None also for columns that no field could hold."""
        if self.spec:
            return declaration(self.spec)
        try:
            return declaration_of(self.columns) if self.columns else None
        except SchemaError:
            return None

    def undeclarable(self) -> list[Column]:
        """The columns that no field could hold."""
        columns = [] if self.spec else self.columns or []
        return [column for column in columns if Contents(None, [column]).schema() is None]

    def columns_for(self, shard: Shard) -> list[Column] | None:
        """What to give its reader, unless the files themselves say what they hold."""
        declared = self.spec is not None and not shard.format.file_per_column
        return self.columns if declared or shard.format.takes_payloads else None


def confirm_alike(first: Shard, shard: Shard) -> None:
    """Raises unless both give the same fields. Payloads may differ by the record."""
    if shard is first or shard.format.takes_payloads:
        return
    if shard.records is None:
        expected, found = (fields_of(each.reader.columns() or []) for each in (first, shard))
    else:  # their manifests agree, but only some columns' files may have been picked
        expected, found = (dict.fromkeys(each.files, "there") for each in (first, shard))
    if found != expected:
        key = next(key for key in (*expected, *found) if found.get(key) != expected.get(key))
        reason = (
            f"field {key!r} is {found.get(key, 'absent')} here and {expected.get(key, 'absent')} "
            f"in {first.path}, so the two do not belong together; open each by itself"
        )
        raise CorruptDataError(Problem(reason, shard.path))


def fields_of(columns: list[Column]) -> dict[str, str]:
    """What must agree between shards, in words."""
    return {column.key: f"{column.dtype} of shape {column.shape}" for column in columns}
