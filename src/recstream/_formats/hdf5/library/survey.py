"""Finds the table in a file. If there is none, finds a `group` or `fields` to suggest."""

from __future__ import annotations

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import Any

import h5py

from recstream._formats.hdf5.attributes import METADATA, SCHEMA
from recstream._formats.hdf5.library import datasets, files, limits, places, raw
from recstream._formats.hdf5.library.members import (
    MOST_DATASETS,
    Member,
    is_bookkeeping,
    members_of,
    scales_rows,
    text_attribute,
)
from recstream._formats.hdf5.library.sides import Candidate, Mismatch, keys_by_split
from recstream._formats.hdf5.protocol import CURE, DatasetInfo, Fault, Origin, Refusal, Survey
from recstream._message import joined, listed, quoted, with_facts
from recstream._wording import counted

_LARGEST_ATTRIBUTES = 2**28
_MOST_SUGGESTED = 8

_ByKey = dict[str, Member]


def survey(path: str, thorough: bool, group: str | None, fields: tuple[str, ...] | None) -> Survey:
    size = raw.size_of(path)
    limits.allow(4 * min(size, _LARGEST_ATTRIBUTES))
    with files.open_anew(path) as file:
        return _Search(file, size, thorough, group, fields).survey()


def first_lost(path: str, full_size: int) -> int | None:
    """Returns the first row that has bytes past the end of a truncated file."""
    limits.allow()
    with raw.Padded(path, full_size) as padded, h5py.File(padded, "r") as file:
        infos = _Search(file, full_size, None).survey().infos
        rows = places.rows_of(file, path, infos, range(raw.size_of(path), full_size))
        return rows[0] if rows else None


@dataclass(frozen=True)
class _Search:
    file: Any
    size: int
    thorough: bool | None  # whether to look for gaps thoroughly; None skips the search
    group: str | None = None
    fields: tuple[str, ...] | None = None
    written: frozenset[str] = frozenset()  # the fields of the schema in the file

    def survey(self) -> Survey:
        if (self.group or "").strip("/"):
            return self._survey()
        schema, metadata = (text_attribute(self.file, name) for name in (SCHEMA, METADATA))
        search = replace(self, written=_names_in(schema))
        found = replace(search, fields=None)._survey() if search.written else None
        if found is None or (found.refusal and self.fields):
            found = search._survey()
        return replace(found, schema=schema, metadata=metadata)

    def _survey(self) -> Survey:
        try:
            members = members_of(self.file, self.group, self.fields)
        except Refusal as refusal:
            return Survey(0, (), {}, refusal=refusal.reason)
        try:
            if not members.whole:
                raise Refusal(
                    f"it has over {MOST_DATASETS:,} datasets or groups, as if one for each "
                    "record, but recstream reads a record as one row of each dataset"
                )
            found = self._table(members.by_key)
        except Refusal as refusal:
            found = Survey(0, (), {}, refusal=refusal.reason)
        if found.refusal:
            return replace(found, refusal=found.refusal + self._advice(members.by_key))
        return replace(found, left_out=members.soft_links + found.left_out)

    def _table(self, members: _ByKey) -> Survey:
        """Forms a table of all datasets if possible, and otherwise of all but bookkeeping ones."""
        with suppress(Refusal):
            if not (found := self._table_of(members, {})).gap:
                return found
        own, scales = self._unmarked(members)
        found = self._table_of(own or members, scales if own else {})
        taken = {info.key for info in found.infos}
        return replace(found, left_out=[key for key in members if key not in taken])

    def _unmarked(self, members: _ByKey) -> tuple[_ByKey, _ByKey]:
        """Returns the ordinary datasets, and the scales that may have a value for each record."""
        own, scales = {}, {}
        for key, member in members.items():
            limits.allow_time()
            if member.named or not is_bookkeeping(self.file, member):
                own[key] = member
            elif member.dataset is not None and scales_rows(member.dataset):
                scales[key] = member
        return own, scales

    def _table_of(self, members: _ByKey, scales: _ByKey) -> Survey:
        for key, member in members.items():
            if member.elsewhere:
                raise Refusal(f"{key!r} {member.elsewhere}, and other files are not supported")
            if member.named and not member.dataset.shape:
                raise Refusal(
                    f"{key!r} is a single value, so it does not have a row for each record"
                )
        declared = {key for key, each in members.items() if each.named or self._is_written(key)}
        try:
            lengths = keys_by_split(_candidates(members), declared)
        except Mismatch as mismatch:
            if not self.written or self.fields:
                raise
            raise Fault(f"{mismatch.reason}; {CURE}", mismatch.row) from None
        splits = {
            name: self._split({key: members[key] for key in keys}, scales)
            for name, keys in lengths.items()
        }
        if len(splits) == 1:
            (found,) = splits.values()
            (taken,) = lengths.values()
            return replace(found, left_out=[key for key in members if key not in taken])
        named = ", ".join(
            f"{split.infos[0].key!r} has {counted(split.rows, 'row')}" for split in splits.values()
        )
        reason = f"it holds several splits ({named}), and a record is a row of each dataset"
        return Survey(0, (), {}, refusal=reason, splits=splits)

    def _split(self, members: _ByKey, scales: _ByKey) -> Survey:
        rows = max((member.dataset.shape[0] for member in members.values()), default=0)
        members |= {key: each for key, each in scales.items() if each.dataset.shape[:1] == (rows,)}
        infos: list[DatasetInfo] = []
        columns, gaps = {}, []
        for key, member in members.items():
            limits.allow_time()
            datasets.confirm_filters(key, member.dataset)
            try:
                for column, way in datasets.columns_in(key, member.dataset, self.fields):
                    columns[column.key] = column, Origin(len(infos), way)
            except Refusal:
                if self._is_written(key):
                    raise Fault(f"dataset {key!r} is not as it was written; {CURE}") from None
                raise
            infos.append(info := datasets.described(member.name, key, member.dataset))
            gaps += self._gaps(member.dataset, info)
        gap = min(gaps, key=lambda gap: gap.row or 0, default=None)
        return Survey(rows, tuple(infos), columns, gap=gap)

    def _gaps(self, dataset: Any, info: DatasetInfo) -> list[Fault]:
        if self.thorough is None:
            return []
        if (row := places.first_unwritten(dataset, info, self.size, self.thorough)) is None:
            return []
        if places.may_be_unwritten(dataset):
            raise Refusal(
                f"dataset {info.key!r} leaves row {row:,} unwritten, and records that are made up "
                "of a fill value are not supported"
            )
        return [Fault(places.never_written(info, dataset.shape[0], row), row)]

    def _is_written(self, key: str) -> bool:
        return not self.written.isdisjoint(_paths_to(key))

    def _advice(self, members: _ByKey) -> str:
        """Suggests a group and fields that would open, for the length that has the most data."""
        own, scales = self._unmarked(members)
        by_length = defaultdict(list)
        for each in sorted(_candidates(own | scales), key=lambda each: -each.size):
            by_length[each.shape[0]].append(each)
        for alike in sorted(by_length.values(), key=lambda alike: -sum(c.size for c in alike)):
            usable = (c.key for c in alike if self._opens({c.key: members[c.key]}))
            if keys := list(islice(usable, _MOST_SUGGESTED)):
                ways = [*self._groups_around(keys[0], members), listed("fields", keys)]
                return "; choose what to read, as with " + joined(" or ", ways)
        return ""

    def _groups_around(self, key: str, members: _ByKey) -> list[str]:
        """Suggests the outermost group around `key` that is a table, if there is one."""
        for prefix in () if self.fields else (f"{group}/" for group in _paths_to(key)[:-1]):
            below = {k[len(prefix) :]: each for k, each in members.items() if k.startswith(prefix)}
            if len(below) <= MOST_DATASETS and self._opens(below):
                group = f"{(self.group or '').strip('/')}/{prefix}".strip("/")
                return [with_facts(quoted("group", group), texts=[group])]
        return []

    def _opens(self, members: _ByKey) -> bool:
        with suppress(Refusal):
            found = replace(self, written=frozenset())._table(members)
            return not (found.refusal or found.gap)
        return False


def _candidates(members: _ByKey) -> list[Candidate]:
    return [
        datasets.candidate(key, member.dataset)
        for key, member in members.items()
        if member.dataset is not None and member.dataset.shape
    ]


def _paths_to(key: str) -> list[str]:
    """Returns the path of each group that contains `key`, and then `key` itself."""
    return list(accumulate(key.split("/"), "{}/{}".format))


def _names_in(schema: str | None) -> frozenset[str]:
    try:
        return frozenset(entry["name"] for entry in json.loads(schema or "[]"))
    except (ValueError, TypeError, KeyError, RecursionError):
        return frozenset()
