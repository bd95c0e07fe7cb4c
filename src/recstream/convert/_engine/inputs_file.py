"""The sidecar files in which converters list a dataset's inputs, for later appends.

Each file is JSON Lines. A line with the key `inputs` starts a section, and says what kind of lines
follow.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from json.encoder import encode_basestring_ascii
from typing import Any

from recstream._commit.manifest import INPUTS, Entry, Manifest
from recstream._commit.proof import require_unchanged
from recstream._io.folder import Folder
from recstream.convert._engine.files import Files

Line = dict[str, Any]

_AT_ONCE = 1024


def heading(kind: str, splits: Line | None) -> bytes:
    return line({"inputs": kind, "splits": splits})


def line(entry: Line) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def lines_of_files(
    files: Files, indexes: Iterable[int], rejected: Iterator[int], classes: Iterable[str | None]
) -> Iterator[bytes]:
    """Yields a line for each file, in batches, because there may be millions.

    `rejected` has the positions in `indexes` of the rejected inputs, in ascending order.
    """

    def lines() -> Iterator[str]:
        bad = next(rejected, None)
        for position, (index, name) in enumerate(zip(indexes, classes, strict=False)):
            text, size = os.fsdecode(files[index]), files.size(index)
            more = "" if files.ids is None else f', "source_id": {files.ids[index]}'
            if files.labels is not None:
                more += f', "labels": {files.labels(index)}'
            if name is not None:
                more += f', "class": {encode_basestring_ascii(name)}'
            if position == bad:
                more, bad = more + ', "rejected": true', next(rejected, None)
            known = "null" if size is None else size
            yield f'{{"name": {encode_basestring_ascii(text)}, "size": {known}{more}}}\n'

    each = lines()
    while some := "".join(islice(each, _AT_ONCE)):
        yield some.encode()


def stored(folder: Folder, file: Entry) -> Iterator[bytes]:
    """Verifies a list of inputs, and yields its lines without their line ends."""
    require_unchanged(folder, file)
    yield from folder.lines(file.name)


def entries(folder: Folder, manifest: Manifest, kind: str, headings: list[Line]) -> Iterator[Line]:
    """Yields the entries of one kind, and appends their sections' headings to `headings`."""
    is_wanted = False
    lines = (line for file in manifest.with_role(INPUTS) for line in stored(folder, file))
    for entry in map(json.loads, lines):
        if "inputs" in entry:
            if is_wanted := entry["inputs"] == kind:
                headings.append(entry)
        elif is_wanted:
            yield entry
