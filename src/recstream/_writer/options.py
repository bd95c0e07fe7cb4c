"""A writer's options, which are validated before any file is touched."""

from __future__ import annotations

import json
import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from recstream._commit.parts import Part
from recstream._core.containers import is_unordered
from recstream._failures import choice
from recstream._formats.base import READERS
from recstream._formats.choice import names_in
from recstream._io.access import Access
from recstream._message import Option, spelled
from recstream._wording import preview, suggestion
from recstream._writer.sizes import SMALLEST_MEMORY, parse_size
from recstream.errors import UsageError

_Item = TypeVar("_Item")
IfExists = Literal["error", "overwrite", "resume", "append"]
OnError = Literal["raise", "skip"]

DEFAULT_MEMORY = "256MB"
_LONGEST_ID = 200
_MOST_PARTS = 1_000_000
# The JSON encoder uses one stack frame for each level of metadata. These constants count the other
# frames and levels when a manifest is written: in the I/O thread, and in the caller's thread beyond
# those of `_stored_metadata`.
_FRAMES_IN_THREAD = 19
_FRAMES_IN_CALLER = 6
_TOO_DEEP = spelled(
    "{metadata} is nested too deep for Python's recursion limit, or contains itself; flatten it"
)


@dataclass(kw_only=True)
class Options:
    """`RecordWriter`'s options, under the same names. Each is passed as given, and parsed here.

    `Target` parses the options that depend on the path.
    """

    format: str | None = None
    compression: str | None = None
    shard_size: int | None = None
    shard_records: int | None = None
    total: int | None = None
    shards: int | None = None
    memory: int = parse_size("memory", DEFAULT_MEMORY)
    workers: int | None = None
    if_exists: str = "error"
    on_error: str = "raise"
    max_errors: int | None = None
    metadata: dict[str, Any] | None = None
    index: bool = False
    progress: bool = False
    part: Part | None = None
    spool_dir: str | os.PathLike[str] | None = None
    dry_run: bool = False
    checkpoint_seconds: float | None = None
    append_id: str | None = None
    shuffle: bool = False
    seed: int = 0
    for_readers: tuple[str, ...] | None = None
    storage_options: Access | None = None

    def __post_init__(self) -> None:
        if self.shards is not None and (self.shard_size, self.shard_records) != (None, None):
            raise UsageError(
                spelled("{shards} fixes where shards end; drop {shard_size} and {shard_records}")
            )
        if self.shard_size is not None:
            self.shard_size = parse_size("shard_size", self.shard_size)
        self.shard_records = count("shard_records", self.shard_records, least=1)
        self.shards = count("shards", self.shards, least=1)
        self.total = count("total", self.total, least=0)
        self.memory = parse_size("memory", self.memory)
        if self.memory < SMALLEST_MEMORY:
            problem = f' is {self.memory:,} bytes, and must be at least "8MB"'
            raise UsageError(Option("memory") + problem)
        self.workers = count("workers", self.workers, least=1)
        self.if_exists = choice("if_exists", self.if_exists, get_args(IfExists))
        self.on_error = choice("on_error", self.on_error, get_args(OnError))
        self.max_errors = count("max_errors", self.max_errors, least=0)
        self.metadata = _stored_metadata(self.metadata)
        self.part = part_of(self.part)
        self.checkpoint_seconds = _seconds("checkpoint_seconds", self.checkpoint_seconds)
        self.append_id = _name_of_an_addition(self.append_id)
        self.seed = seed_of(self.seed)
        self.for_readers = _readers(self.for_readers)
        self.storage_options = Access.of(self.storage_options)
        if self.append_id is not None and not self.appends:
            raise UsageError(
                spelled('{append_id} names an append; pass {if_exists="append"} with it')
            )
        if self.max_errors and not self.skip:
            raise UsageError(
                spelled('{max_errors} limits what is skipped; pass {on_error="skip"} with it')
            )

    @classmethod
    def of(cls, function: str, given: Mapping[str, Any]) -> Options:
        """Builds the options from the `**options` of the public function named `function`."""
        refuse_unknown(function, given, [option.name for option in fields(cls)])
        return cls(**given)

    @property
    def skip(self) -> bool:
        return self.on_error == "skip"

    @property
    def appends(self) -> bool:
        return self.if_exists == "append"

    @property
    def is_task(self) -> bool:
        """Whether the writer is a cluster task, whose driver has already checked and warned."""
        return self.part is not None and self.part.count is None

    @property
    def sharded(self) -> bool:
        """Whether the file names contain shard numbers."""
        return bool(self.part or self.shard_size or self.shard_records or self.shards)

    def run_end(self, position: int, total: int | None) -> int | None:
        """With `shards`, returns the end (exclusive) of the even range that contains `position`."""
        if not self.shards or not total or position >= total:
            return None
        run = ((position + 1) * self.shards - 1) // total
        return (run + 1) * total // self.shards


def refuse_unknown(function: str, given: Iterable[str], known: list[str]) -> None:
    if name := min(set(given).difference(known), default=None):
        raise TypeError(f"{function}() has no option {name!r}{suggestion(name, sorted(known))}")


def count(option: str, given: object, least: int) -> int | None:
    if given is None:
        return None
    if not isinstance(given, numbers.Integral) or isinstance(given, bool) or int(given) < least:
        raise UsageError(
            Option(option) + f" must be an integer of {least} or more, not {preview(given)}"
        )
    return int(given)


def seed_of(given: object) -> int:
    if not isinstance(given, numbers.Integral) or isinstance(given, bool):
        raise UsageError(Option("seed") + f" must be an integer, not {preview(given)}")
    return int(given)


def _readers(given: object) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = names_in(given) if isinstance(given, Iterable) else [given]
    known = {choice("for_readers", name, [*READERS, "none"]) for name in names if name != ""}
    return tuple(sorted(known - {"none"}))


def _seconds(option: str, given: object) -> float | None:
    if given is None:
        return None
    if not isinstance(given, numbers.Real) or isinstance(given, bool) or not float(given) >= 0:
        raise UsageError(Option(option) + f" must be a number of 0 or more, not {preview(given)}")
    return float(given)


def _name_of_an_addition(given: object) -> str | None:
    if given is None:
        return None
    is_a_name = isinstance(given, (str, numbers.Integral, date)) and not isinstance(given, bool)
    if not is_a_name or not 0 < len(str(given)) <= _LONGEST_ID:
        raise UsageError(
            Option("append_id") + f" must be text of 1 to {_LONGEST_ID} characters, a whole "
            f"number or a date, not {preview(given)}"
        )
    return str(given)


def in_order(option: str, given: Iterable[_Item]) -> list[_Item]:
    """Lists the items of an option whose order affects the output. A set is sorted."""
    if is_unordered(given):
        return sorted(given, key=str)
    if len(shape := getattr(given, "shape", ())) > 1:  # iterating a data frame yields column names
        raise UsageError(
            f"{option} cannot be a table, of shape {tuple(shape)}; give one column of it as "
            "a list or, to store its rows, pass it to RecordWriter.write_batch"
        )
    return list(given)


def part_of(given: object) -> Part | None:
    if given is None or isinstance(given, Part):
        return given
    if not isinstance(given, (tuple, list)) or len(given) != 2 or None in given:
        raise UsageError(f"part must be (i, n), such as (0, 8), not {preview(given)}")
    if not all(isinstance(n, numbers.Integral) and not isinstance(n, bool) for n in given):
        raise UsageError(f"part must be two integers, such as (0, 8), not {tuple(given)}")
    index, parts = map(int, given)
    if not 0 <= index < parts:
        last = f", so the last is {parts - 1}" if parts > 0 else ", and there must be at least 1"
        raise UsageError(f"there is no part {index} of {parts}; parts count from 0{last}")
    if parts > _MOST_PARTS:
        raise UsageError(f"a dataset has at most {_MOST_PARTS:,} parts; make them larger")
    return Part(index, parts)


def _stored_metadata(given: object) -> dict[str, Any] | None:
    """Returns a copy after a JSON round trip, with sorted keys for a reproducible manifest."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise UsageError(Option("metadata") + f" must be a dict, not {preview(given)}")
    if is_nested_over(dict(given), sys.getrecursionlimit() - _FRAMES_IN_THREAD):
        raise UsageError(_TOO_DEEP)
    wrapped: Any = dict(given)
    for _ in range(_FRAMES_IN_CALLER):
        wrapped = [wrapped]
    try:
        text = json.dumps(wrapped, allow_nan=False, default=_from_numpy)
        text = text[_FRAMES_IN_CALLER:-_FRAMES_IN_CALLER]
        stored: dict[str, Any] = json.loads(
            text, object_hook=lambda keys: dict(sorted(keys.items()))
        )
    except RecursionError:
        raise UsageError(_TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        key = next((key for key in given if not _is_json({key: given[key]})), None)
        problem = f" must be JSON-serialisable, but its entry {preview(key)} is not ({error})"
        raise UsageError(Option("metadata") + problem + "; convert it to text") from None
    return stored


def _from_numpy(value: object) -> object:
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.char in "?bBhHiIlLqQefdU":
        return value.tolist()
    raise TypeError(f"JSON has no {type(value).__name__}")


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False, default=_from_numpy)
    except (TypeError, ValueError):
        return False
    return True


def is_nested_over(value: object, depth: int) -> bool:
    """Whether `value` has more than `depth` levels of nested dicts, lists and tuples."""
    containers = (dict, list, tuple)
    level = [value] if isinstance(value, containers) else []
    for _ in range(depth):
        members = (part.values() if isinstance(part, dict) else part for part in level)
        inner = (item for items in members for item in items if isinstance(item, containers))
        level = list({id(item): item for item in inner}.values())  # visit shared items once
        if not level:
            return False
    return True
