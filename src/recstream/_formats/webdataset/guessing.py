"""Guesses the records and columns of a tar that has no stored schema."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from recstream._fields.base import Column
from recstream._formats.batches import Batch, as_batch, stacks
from recstream._formats.webdataset.decoding import Record, entries_in
from recstream._formats.webdataset.headers import FOREIGN, MADE_UP
from recstream._formats.webdataset.members import GATHERED, GATHERED_ASIDE, IMAGES
from recstream._formats.webdataset.suffixes import value_in
from recstream._formats.webdataset.walk import Sample

KEY = "__key__"

_DTYPES = {bool: "bool", int: "int64", float: "float64", str: "str", bytes: "bytes"}
_MOST_DIMENSIONS = 31
_MOST_COLUMNS = 4096
_SUFFIX = re.compile("[a-z0-9_+-]{1,16}")

_Type = tuple[str, tuple[int | None, ...]]  # a dtype and a shape
_BYTES: _Type = "bytes", ()
_EMPTY_LIST: _Type = "", (None,)


class Guessed(Column):
    """A column guessed from the first samples. It only selects data, as later ones may differ."""


class Undecoded(Guessed):
    """A member that is returned as bytes, regardless of its suffix."""


class Guesser:
    """Decodes each member according to its suffix. With `chosen`, reads only `columns`."""

    def __init__(self, columns: Collection[Column] = (), chosen: bool = False) -> None:
        self._keys = dict.fromkeys(column.key for column in columns) if chosen else None
        self._undecoded = {column.key for column in columns if isinstance(column, Undecoded)}

    def wants(self, suffix: str) -> bool:
        if self._keys is None or suffix in (GATHERED, GATHERED_ASIDE):
            return True
        return suffix in self._keys or suffix.rpartition(".")[0] in self._keys

    def record(self, sample: Sample) -> Record:
        """Only another tool's sample keys become a field, since recstream's are just numbers."""
        is_foreign = next(iter(sample.files.values())).namer == FOREIGN
        record: Record = {KEY: sample.key} if is_foreign else {}
        for suffix, file in sample.files.items():
            if file.data is None:
                continue
            stem = suffix.rpartition(".")[0]
            if suffix in self._undecoded:
                record[suffix] = file.data
            elif file.namer != MADE_UP:
                record[suffix] = value_in(suffix, file.data)
            elif suffix in (GATHERED, GATHERED_ASIDE):
                for name, value in entries_in(sample).items():
                    record[f"json/{name}" if name in record else name] = _from_json(value)
            else:
                record[suffix if stem in sample.files else stem] = value_in(suffix, file.data)
        if self._keys is None:
            return record
        return {key: record[key] for key in self._keys if key in record}


def _from_json(value: Any) -> Any:
    """Lists of numbers become arrays."""
    if type(value) is not list or not value:
        return value
    leaf: Any = value
    while type(leaf) is list and leaf:
        leaf = leaf[0]
    with suppress(ValueError, TypeError, OverflowError):
        dtype = _DTYPES[type(leaf)] if type(leaf) in (bool, int, float) else None
        if dtype and (array := np.array(value, dtype)).ndim <= _MOST_DIMENSIONS:
            return array
    return value


def belong_together(samples: list[Sample], others: int) -> bool:
    """Whether most samples share a suffix, which is not so in a tar of unrelated files."""
    kinds = Counter(
        kind
        for sample in samples
        for kind in {"jpg" if suffix in IMAGES else suffix for suffix in sample.files}
    )
    return 2 * max(kinds.values(), default=0) > len(samples) + others or not (samples or others)


class Survey:
    """Infers columns from samples. A column is bytes if no other type fits all its values."""

    def __init__(self) -> None:
        self._samples = 0
        self._types: dict[str, _Type] = {}
        self._counts, self._as_members = Counter[str](), Counter[str]()

    def see(self, record: Record, sample: Sample) -> None:
        self._samples += 1
        for key, value in record.items():
            if key in self._types or len(self._types) < _MOST_COLUMNS:
                own = _type_of(value)
                self._types[key] = _for_both(self._types.get(key, own), own)
                self._counts[key] += 1
                self._as_members[key] += key in sample.files

    def columns(self, is_whole: bool = False) -> list[Column]:
        """Pass `is_whole` if the survey has seen every sample."""
        columns: list[Column] = []
        for key, (dtype, shape) in self._types.items():
            optional, last = self._counts[key] < self._samples, key.rpartition(".")[2]
            if is_whole and dtype == "bytes" and self._as_members[key] == self._counts[key]:
                suffix = last if _SUFFIX.fullmatch(last) else None
                columns.append(Undecoded(key, dtype, optional=optional, suffix=suffix))
            else:
                columns.append(Guessed(key, dtype or "str", shape, optional=optional))
        return columns


def _type_of(value: Any) -> _Type:
    if isinstance(value, np.ndarray):
        return value.dtype.name, (value.shape[0] or None, *value.shape[1:])
    if type(value) is list:
        return ("str", (None,)) if value else _EMPTY_LIST
    if type(value) is int and value >= 2**63:
        return "uint64", ()
    return _DTYPES.get(type(value), "bytes"), ()


def _for_both(one: _Type, other: _Type) -> _Type:
    if one == other:
        return one
    (first, shape), (dtype, other_shape) = sorted((one, other), key=itemgetter(0))
    if (first, shape) == _EMPTY_LIST and other_shape:
        return dtype, (None, *other_shape[1:])
    if {first, dtype} & {"", "str", "bytes"} or bool(shape) != bool(other_shape):
        return _BYTES
    if not shape:
        return ("uint64" if (first, dtype) == ("int64", "uint64") else "float64"), ()
    if shape[1:] != other_shape[1:] or np.dtype(first).kind != np.dtype(dtype).kind:
        return _BYTES
    return np.result_type(first, dtype).name, shape if shape == other_shape else (None, *shape[1:])


def guessed_batch(records: list[Record], columns: Iterable[Column]) -> Batch:
    """Builds a batch. A column is stacked only if all its values match the guess."""
    batch: Batch = {}
    for column in columns:
        values = batch[column.key] = [record.get(column.key) for record in records]
        guess = column.dtype, column.shape
        if stacks(column) and all(_type_of(value) == guess for value in values):
            batch |= as_batch(records, [column])
    return batch
