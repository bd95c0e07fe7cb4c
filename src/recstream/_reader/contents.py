"""Describes a dataset's records, using its manifest, its files or a sample."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from recstream._fields.base import Column
from recstream._fields.specs import Spec, columns_of, declaration, declaration_of, stored_columns
from recstream._formats.choice import chosen
from recstream._message import spelled
from recstream._problem import Problem
from recstream._reader.found import Found, Shard
from recstream.errors import CorruptDataError, SchemaError, UsageError


@dataclass(frozen=True)
class Contents:
    """The schema, columns and metadata of a dataset."""

    spec: Spec | None = None  # None unless a schema was declared
    columns: list[Column] | None = None  # None for payloads
    metadata: dict[str, Any] | None = None
    narrowed: bool = False  # whether readers must return `columns` instead of what they find

    @classmethod
    def of(cls, found: Found, surveys: bool = False) -> Contents:
        """Describes `found`. With `surveys`, it may take a pass over files that have no schema."""
        whole = cls._whole(found, surveys)
        is_known = whole.columns is not None or bool(found.shards)
        return whole._choice(found.fields) if found.fields and is_known else whole

    @classmethod
    def _whole(cls, found: Found, surveys: bool) -> Contents:
        spec, metadata = found.spec, found.settings.metadata if found.settings else None
        if found.shards and not found.settings:
            spec, metadata = found.shards[0].format.embedded_in(s.reader for s in found.shards)
        if found.shards and (found.shards[0].group or "").strip("/"):
            spec = None  # the schema describes the whole file, not the group
        if spec and found.format:
            if found.format.file_per_column and found.shards:  # the caller may pick some files
                keys = found.shards[0].files
                spec = [entry for entry in spec if entry["name"] in keys] or spec
            try:
                return cls(spec, stored_columns(spec, found.format.traits), metadata)
            except (TypeError, KeyError, ValueError, AttributeError, IndexError):
                pass  # the file's embedded schema is damaged, so its columns are used
        readers = (shard.reader for shard in found.shards)
        if surveys and found.format and (columns := found.format.surveyed(readers)):
            return cls(None, columns, metadata, narrowed=True)
        return cls(None, found.format.columns_of(readers) if found.format else None, metadata)

    def _choice(self, fields: tuple[str, ...]) -> Contents:
        if self.columns is None:
            raise UsageError(spelled("the records are plain bytes, with no fields; drop {fields}"))
        columns = {column.key: column for column in self.columns}
        keys = {key: [key] for key in columns} | self._keys_by_field()
        picked = dict.fromkeys(key for name in chosen(keys, fields) for key in keys[name])
        return replace(self, columns=[columns[key] for key in picked], narrowed=True)

    def _keys_by_field(self) -> dict[str, list[str]]:
        return {
            name: [column.key for column in columns_of({name: entry})]
            for name, entry in declaration(self.spec or []).items()
        }

    def _chosen_schema(self, whole: dict[str, Any]) -> dict[str, Any]:
        """Returns the selected fields. A partly selected field appears as its selected columns."""
        columns = {column.key: column for column in self.columns or []}
        complete = (item for item in self._keys_by_field().items() if columns.keys() >= {*item[1]})
        owners = {key: name for name, keys in complete for key in keys}
        schema: dict[str, Any] = {}
        for key, column in columns.items():
            name = owners.get(key)
            schema |= declaration_of([column]) if name is None else {name: whole[name]}
        return schema

    def schema(self) -> dict[str, Any] | None:
        """Returns the schema, or None for payloads and for columns that no field type can hold."""
        if self.spec:
            whole = declaration(self.spec)
            return self._chosen_schema(whole) if self.narrowed else whole
        try:
            return declaration_of(self.columns) if self.columns else None
        except SchemaError:
            return None

    def undeclarable(self) -> list[Column]:
        """Returns the columns that no field type can hold."""
        columns = [] if self.spec else self.columns or []
        return [column for column in columns if Contents(None, [column]).schema() is None]

    def columns_for(self, shard: Shard) -> list[Column] | None:
        """Returns the columns to pass to the shard's reader, or None if its files describe them."""
        declared = self.spec is not None and not shard.format.file_per_column
        are_mute = shard.format.takes_payloads or bool(shard.format.members)
        return self.columns if declared or self.narrowed or are_mute else None


def confirm_alike(first: Shard, shard: Shard) -> None:
    """Raises `CorruptDataError` if the two shards have different fields.

    Formats whose records may differ from each other are exempt.
    """
    if shard is first or shard.format.records_differ:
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
    """Describes each column's type and shape, which must agree between shards."""
    return {column.key: f"{column.dtype} of shape {column.shape}" for column in columns}
