"""Lists a finished run's files under their final names, and adds the sidecar files."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from recstream._commit.checkpoint import Checkpoint
from recstream._commit.manifest import INPUTS, REJECTS, Entry, role_of
from recstream._commit.parts import Part
from recstream._commit.staging import Staging
from recstream._formats.base import shard_tag
from recstream._io.sink import Staged
from recstream._writer.target import Target
from recstream._writer.terms import Terms

# A file's manifest entry, and its name in the staging folder.
Listed = tuple[Entry, str]


class SomeRejects(NamedTuple):
    name: str  # relative to the output folder
    file: Entry | Staged
    start: int  # the position of its writer's first input, among all inputs


def of_a_run(
    target: Target,
    staging: Staging,
    shards: list[Checkpoint],
    rejects: Staged | None,
    numbered: bool,
    part: Part | None,
    terms: Terms,
) -> Iterator[Listed]:
    """Lists a run's files.

    A part numbers its shards and inputs from 0; the merge renumbers them.
    """
    adding = staging.existing.adding
    first = adding.first_shard if adding and not part else 0
    for number, shard in enumerate(shards, first):
        tag = shard_tag(number, first + len(shards)) if numbered else ""
        for member, staged in shard.files.items():
            name, role = target.file_name(tag, member), role_of(member)
            yield (
                replace(Entry.of(staged, name, role), shard=number, records=shard.records),
                staged.name,
            )
    if rejects and staging.existing.base and not part:
        yield joined_rejects(staging, [SomeRejects(staging.own.staged(rejects.name), rejects, 0)])
    elif rejects:
        frozen = staging.freeze(rejects)
        yield Entry.of(frozen, target.own.rejects, REJECTS), frozen.name
    if terms.inputs:
        lines = staging.folder.lines(staging.own.staged(rejects.name)) if rejects else ()
        pieces = terms.inputs(json.loads(line)["position"] for line in lines)
        name = target.own.side_file(INPUTS, adding and adding.tag, part and part.index)
        yield _put(staging, pieces, name, INPUTS)


def joined_rejects(staging: Staging, some: list[SomeRejects]) -> Listed:
    """Joins rejects files into one, after the existing rejects of a dataset being appended to."""
    adding = staging.existing.adding
    if adding and adding.base:
        old = [SomeRejects(file.name, file, 0) for file in adding.base.with_role(REJECTS)]
        some = old + [each._replace(start=adding.start + each.start) for each in some]

    def lines() -> Iterator[bytes]:
        for name, file, start in some:
            with staging.reading(name, file):
                for line in staging.folder.lines(name):
                    if start:
                        reject = json.loads(line)
                        line = json.dumps(
                            reject | {"position": reject["position"] + start}
                        ).encode()
                    yield line + b"\n"

    return _put(
        staging, lines(), staging.own.side_file(REJECTS, adding and adding.rejects_tag), REJECTS
    )


def _put(staging: Staging, pieces: Iterable[bytes], name: str, role: str) -> Listed:
    sink = staging.create(f"{role}.all")
    for piece in pieces:
        sink.write(piece)
    done = sink.finish()
    return Entry.of(done, name, role), done.name
