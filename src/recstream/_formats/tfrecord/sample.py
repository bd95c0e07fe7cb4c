"""Guesses the columns of another tool's file from its first records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from recstream._core.decoder import LIST_PREFIX, ExampleDecoder
from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._formats.reading import MOST_PROBLEMS, ShardReader, UnsupportedError
from recstream._problem import Problem
from recstream.errors import CorruptDataError

_MOST_RECORDS = 256
_MOST_BYTES = 16_000_000


class SampledColumn(Column):
    """A guessed column. Records that do not match such a column are read as they are."""


@dataclass
class _Seen:
    records: int = 0
    dtype: str | None = None
    single: bool = True  # whether it has had one value every time

    def add(self, features: list[Any]) -> None:
        self.records += 1
        for values in features:
            self.single &= len(values) == 1
            if self.dtype is None and isinstance(values, np.ndarray):
                self.dtype = values.dtype.name
            elif self.dtype is None and values:
                self.dtype = "bytes"


def columns_of(shards: Iterable[ShardReader]) -> list[Column] | None:
    return sampled_columns(islice(_first_payloads(shards), _MOST_RECORDS))


def columns_found(records: list[dict[str, Any]], guesses: list[Column]) -> list[Column]:
    """Adjusts the guessed columns so that a batch can hold `records` unchanged."""
    columns = {}
    for guess in guesses:
        kind = float if guess.dtype == "float32" else int
        fits = all(type(record.get(guess.key)) is kind for record in records)
        columns[guess.key] = guess if fits else replace(guess, optional=True)
    others = dict.fromkeys(key for record in records for key in record if key not in columns)
    return [*columns.values(), *(Column(key, "bytes", optional=True) for key in others)]


def _first_payloads(shards: Iterable[ShardReader]) -> Iterator[bytes]:
    """Skips a limited amount of damage, and leaves it for reading and checking to report."""
    with suppress(
        CorruptDataError, UnsupportedError, OSError
    ):  # raised by a shard that cannot be opened
        for shard in shards:
            with suppress(CorruptDataError, OSError):
                items = islice(shard.salvage(None), _MOST_RECORDS + MOST_PROBLEMS)
                yield from (item for item in items if not isinstance(item, Problem))


def sampled_columns(payloads: Iterable[bytes]) -> list[Column] | None:
    """Returns the columns, sorted by key, if at least half the payloads are Examples with keys.

    Returns None otherwise. Empty payloads are not counted. Keys are required because many other
    payloads happen to parse as an Example without keys.
    """
    decoder = ExampleDecoder([], strict=False)
    seen: dict[tuple[str, bool], _Seen] = {}
    examples = size = 0
    lead = 0  # the number of Examples with keys, minus the number of other payloads
    for payload in payloads:
        try:
            context, lists = decoder.survey(payload)
        except BadValue:
            lead -= 1
        else:
            examples += 1
            if context or lists:
                lead += 1
            elif len(payload) > 4:  # more than an empty context and empty lists
                lead -= 1
            for key, values in context.items():
                seen.setdefault((key, False), _Seen()).add([values])
            for key, steps in lists.items():
                seen.setdefault((key, True), _Seen()).add(steps)
        size += len(payload)
        if size >= _MOST_BYTES:
            break
    if not seen or lead < 0:
        return None

    columns: dict[str, Column] = {}
    for (key, sequence), found in sorted(seen.items()):
        # In the detection layout, keys under object/ are lists, even if each so far has one value.
        scalar = found.single and found.dtype is not None and "object" not in key.split("/")[:-1]
        if sequence and (key, False) in seen:  # the context has the same key
            scalar = False
            while (key, False) in seen or (key, True) in seen or key in columns:
                key = LIST_PREFIX + key
        columns[key] = SampledColumn(
            key,
            found.dtype or "bytes",
            () if scalar else (None,),
            optional=found.records < examples,
            sequence=sequence,
        )
    return list(columns.values())
