"""What an earlier run has done, and whether this one may go on from there."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from recstream._commit.leftovers import Leftovers
from recstream._fields.specs import declaration
from recstream._formats.base import DATA, INDEX
from recstream._io.sink import Staged
from recstream._message import OVERWRITE, START_AGAIN, Difference, Option, joined
from recstream._wording import printable
from recstream._writer.binding import Binding
from recstream._writer.options import Options
from recstream._writer.target import Target

SETTINGS = ("format", "compression", "schema", "metadata", "options")
_MOST_DIFFERENCES = 3
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Finished:
    """A shard on stable storage."""

    files: dict[str, Staged]  # by part
    records: int

    @property
    def size(self) -> int:
        return sum(file.size for part, file in self.files.items() if part != INDEX)


@dataclass(frozen=True)
class Checkpoint:
    """The end of a shard. Each checksum is of all inputs so far, or None if it is not known."""

    counts: dict[str, Any]
    encoded_crc32c: int | None  # of all records
    cheap_crc32c: int | None  # of those that did not go through the pool
    given_crc32c: int | None  # of the fingerprints of the inputs that did

    @classmethod
    def within(cls, entry: dict[str, Any]) -> Checkpoint:
        checksums = (entry.get(f"{what}_crc32c") for what in ("encoded", "cheap", "given"))
        return cls(entry["counts"], *checksums)

    @property
    def inputs(self) -> int:
        return int(self.counts["inputs"])


@dataclass(frozen=True)
class Conduct:
    """What a caller has done, so far, that stands in the way of resuming."""

    threaded: bool = False  # several threads gave inputs
    raised: bool = False  # it went on after a call had raised, so positions are not its source's


@dataclass(frozen=True)
class Earlier:
    settings: dict[str, Any] = field(default_factory=dict)
    shards: list[Finished] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    rejects: Staged | None = None  # if it is still staged
    whole: bool = False  # it had all of its inputs
    conduct: Conduct = Conduct()
    miscounted: bool = False
    data_files: list[str] = field(default_factory=list)  # their names, if they are published

    @classmethod
    def of(cls, found: Leftovers | dict[str, Any]) -> Earlier:
        return cls._unfinished(found) if isinstance(found, Leftovers) else cls._complete(found)

    @classmethod
    def _unfinished(cls, left: Leftovers) -> Earlier:
        if not left.shards:
            return cls(left.settings)
        last = left.shards[-1]
        return cls(
            left.settings,
            [
                Finished(
                    {part: Staged(**f) for part, f in shard["files"].items()}, shard["records"]
                )
                for shard in left.shards
            ],
            list(map(Checkpoint.within, left.shards)),
            Staged(**left.rejects) if left.rejects else None,
            whole=last["last"],
            conduct=Conduct(last["threaded"], last["raised"]),
            miscounted=left.miscounted,
        )

    @classmethod
    def _complete(cls, manifest: dict[str, Any]) -> Earlier:
        files = [file for file in manifest["files"] if file["role"] == DATA]
        shards: dict[int, Finished] = {}
        for file in files:
            shard = shards.setdefault(file["shard"], Finished({}, file["records"]))
            shard.files[file["name"]] = Staged(file["name"], file["size"], file["crc32c"], "")
        names = [file["name"] for file in files]
        checkpoints = [Checkpoint.within(manifest)]
        return cls(manifest, list(shards.values()), checkpoints, whole=True, data_files=names)

    def objection(self, now: dict[str, Any]) -> str | None:
        """Why a run with the settings `now` cannot go on from this one."""
        if self.miscounted:
            now = {**now, "options": {**now["options"], "total": self.settings["options"]["total"]}}
        if self.settings and (found := list(changes(self.settings, now))[:_MOST_DIFFERENCES]):
            cure = ". Go back to those, or " + START_AGAIN
            return printable("was written with other settings: " + joined("; ", found) + cure)
        if self.conduct.threaded and not self.whole:
            return (
                "cannot be resumed, since several threads wrote it and their order does not "
                "repeat; pass " + OVERWRITE + ", and use write_many(items, fn), which can"
            )
        return None


def settings_of(target: Target, options: Options, binding: Binding) -> dict[str, Any]:
    """All that decides the dataset's bytes, besides the inputs."""
    return {
        "format": target.format.name,
        "compression": target.layout.compression,
        "schema": binding.spec(),
        "metadata": options.metadata,
        "options": {**asdict(options.sharding), "index": target.layout.index},
    }


def changes(then: dict[str, Any], now: dict[str, Any]) -> Iterator[Difference]:
    for key in ("format", "compression", "metadata"):
        yield from _differences((key,), then[key], now[key])
    for key, value in now["options"].items():
        yield from _differences((key,), then["options"].get(key), value)
    if now["schema"] not in (None, then["schema"]):  # without one, it is the earlier run's
        before, after = declaration(then["schema"] or []), declaration(now["schema"])
        if list(before) != list(after):
            lists = json.dumps([*before]), json.dumps([*after])
            yield _change(("schema",), "the list of fields", *lists)
        for name in after:
            if before.get(name, after[name]) != after[name]:
                fields = repr(before[name]), repr(after[name])
                yield _change(("schema", name), f"the field {name!r}", *fields)


def _differences(key: tuple[str, ...], then: Any, now: Any) -> Iterator[Difference]:
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() == now.keys():
        for inner in then:
            yield from _differences((*key, inner), then[inner], now[inner])
    elif json.dumps(then) != json.dumps(now):
        name = key[0] + "".join(f"[{inner!r}]" for inner in key[1:])
        yield _change(key, Option(name) if key[1:] == () else name, repr(then), repr(now))


def _change(key: tuple[str, ...], name: str, then: str, now: str) -> Difference:
    """Long values are shown from just before their first difference."""
    same = next((n for n, (a, b) in enumerate(zip(then, now, strict=False)) if a != b), None)
    start = min(len(then), len(now)) if same is None else same
    start = 0 if start < _LONGEST_VALUE * 2 // 3 else start - _LONGEST_VALUE // 3
    stop = start + _LONGEST_VALUE
    then, now = (
        "..." * bool(start) + text[start:stop] + "..." * (len(text) > stop) for text in (then, now)
    )
    return Difference(key, name, then, now)
