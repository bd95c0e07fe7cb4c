"""Records and columns of a tar for which no schema is stored."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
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


class Guessed(Column):
    """A column of the first samples. Later ones may differ, so it only chooses what is read."""


class Guesser:
    """Gives each member as its suffix says. With `columns`, only theirs."""

    def __init__(self, columns: list[Column] | None) -> None:
        self._keys = None if columns is None else dict.fromkeys(column.key for column in columns)

    def wants(self, suffix: str) -> bool:
        if self._keys is None or suffix in (GATHERED, GATHERED_ASIDE):
            return True
        return suffix in self._keys or suffix.rpartition(".")[0] in self._keys

    def record(self, sample: Sample) -> Record:
        """Keys of recstream's mean nothing, so only another tool's are a field."""
        is_foreign = next(iter(sample.files.values())).namer == FOREIGN
        record: Record = {KEY: sample.key} if is_foreign else {}
        for suffix, file in sample.files.items():
            if file.data is None:
                continue
            stem = suffix.rpartition(".")[0]
            if file.namer != MADE_UP:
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
    """Whether most have some suffix in common, as a tar of unrelated files has not."""
    kinds = Counter(
        kind
        for sample in samples
        for kind in {"jpg" if suffix in IMAGES else suffix for suffix in sample.files}
    )
    return 2 * max(kinds.values(), default=0) > len(samples) + others or not (samples or others)


def guessed_columns(records: list[Record]) -> list[Column]:
    values = defaultdict(list)
    for record in records:
        for key, value in record.items():
            values[key].append(value)
    return [
        Guessed(key, *_type_of(own), optional=len(own) < len(records))
        for key, own in values.items()
    ]


def _type_of(values: list[Any]) -> tuple[str, tuple[int | None, ...]]:
    arrays = [value for value in values if isinstance(value, np.ndarray)]
    if arrays:
        shape, is_fixed = arrays[0].shape, len({array.shape for array in arrays}) == 1
        is_fixed &= len(arrays) == len(values) and shape[0] > 0
        return arrays[0].dtype.name, shape if is_fixed else (None, *shape[1:])
    if type(values[0]) is list:
        return "str", (None,)
    if all(type(value) is int for value in values) and max(values) >= 2**63:
        return "uint64", ()
    return _DTYPES.get(type(values[0]), "bytes"), ()


def guessed_batch(records: list[Record], columns: Iterable[Column]) -> Batch:
    """A column is stacked only where it is as it was guessed."""
    batch: Batch = {}
    for column in columns:
        values = batch[column.key] = [record.get(column.key) for record in records]
        guess = column.dtype, column.shape
        if stacks(column) and all(_type_of([value]) == guess for value in values):
            batch |= as_batch(records, [column])
    return batch
