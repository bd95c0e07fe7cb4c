"""A run's settings, and whether they allow it to resume an earlier run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recstream._commit.checkpoint import ResumePoint
from recstream._commit.manifest import SHARD_OPTIONS, Settings
from recstream._fields.groups import nested
from recstream._fields.specs import declaration
from recstream._formats.resolving import stored_layout
from recstream._message import OVERWRITE, START_AGAIN, Difference, Option, joined
from recstream._wording import printable
from recstream._writer.binding import Binding
from recstream._writer.options import Options
from recstream._writer.target import Target

MOST_DIFFERENCES = 3
_LONGEST_VALUE = 60


def settings_of(target: Target, options: Options, binding: Binding) -> Settings:
    sharding = {name: getattr(options, name) for name in (*SHARD_OPTIONS, "total")}
    return Settings(
        target.format.name,
        target.layout.compression,
        binding.spec(),
        options.metadata,
        sharding
        | {"index": target.layout.index}
        | ({"version": target.format.version} if target.format.version > 1 else {})
        | ({"seed": options.seed} if options.shuffle else {})
        | ({"for_readers": sorted(target.layout.readers)} if target.layout.readers else {}),
    )


def objection(earlier: ResumePoint, now: Settings, target: Target) -> str | None:
    """Returns the reason why a run with the settings `now` cannot resume `earlier`, or None."""
    if then := earlier.settings:
        if (then.format, then.compression, then.schema) != (
            now.format,
            now.compression,
            now.schema,
        ):
            # Raises if from a newer release.
            stored_layout(then, target.folder.path(target.own.dataset))
        if earlier.miscounted:
            now = replace(now, options=now.options | {"total": then.options["total"]})
        if found := list(changes(then, now))[:MOST_DIFFERENCES]:
            cure = ". Use the earlier settings, or " + START_AGAIN
            return printable("was written with other settings: " + joined("; ", found) + cure)
    if earlier.end.threaded and not earlier.end.last:
        return (
            "cannot be resumed, since several threads wrote it and their order cannot be "
            "reproduced; pass " + OVERWRITE + ", and use write_many(items, fn), which can be "
            "resumed. `recstream salvage` keeps what is there"
        )
    return None


def changes(then: Settings, now: Settings) -> Iterator[Difference]:
    for key in ("format", "compression", "metadata"):
        yield from _differences((key,), getattr(then, key), getattr(now, key))
    shuffles = "seed" in then.options, "seed" in now.options
    yield from _differences(("shuffle",), *shuffles)
    yield from _differences(("for_readers",), then.readers, now.readers)
    for key, value in now.options.items():
        if key not in ("for_readers", "version") and (key != "seed" or all(shuffles)):
            yield from _differences((key,), then.options.get(key), value)
    if now.schema is not None and now.schema != then.schema:  # None inherits the earlier schema
        before, after = declaration(then.schema or []), declaration(now.schema)
        if list(before) != list(after):
            lists = json.dumps([*before]), json.dumps([*after])
            yield _change(("schema",), "the list of fields", *lists)
        for name in after:
            if before.get(name, after[name]) != after[name]:
                fields = _shown(name, before[name]), _shown(name, after[name])
                yield _change(("schema", name), f"the field {name!r}", *fields)


def _shown(name: str, entry: Any) -> str:
    return repr(entry if name in (declared := nested({name: entry})) else declared)


def _differences(key: tuple[str, ...], then: Any, now: Any) -> Iterator[Difference]:
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
        for inner in then:
            yield from _differences((*key, inner), then[inner], now[inner])
    elif json.dumps(then) != json.dumps(now):
        name = key[0] + "".join(f"[{inner!r}]" for inner in key[1:])
        yield _change(key, Option(name) if key[1:] == () else name, repr(then), repr(now))


def _change(key: tuple[str, ...], name: str, then: str, now: str) -> Difference:
    """Builds a `Difference`. Long values are shown from just before they first differ."""
    same = next((n for n, (a, b) in enumerate(zip(then, now, strict=False)) if a != b), None)
    start = min(len(then), len(now)) if same is None else same
    start = 0 if start < _LONGEST_VALUE * 2 // 3 else start - _LONGEST_VALUE // 3
    stop = start + _LONGEST_VALUE
    then, now = (
        "..." * bool(start) + text[start:stop] + "..." * (len(text) > stop) for text in (then, now)
    )
    return Difference(key, name, then, now)
