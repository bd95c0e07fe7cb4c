"""`recstream merge`."""

from __future__ import annotations

from typing import Annotated

import typer
from rich.filesize import decimal

import recstream as rs
from recstream._cli.failures import reporting_failures, reporting_warnings
from recstream._cli.help import examples
from recstream._cli.options import Json
from recstream._cli.terminal import say_json, say_sections
from recstream._layout import capped
from recstream._message import Whole
from recstream._wording import counted

EXAMPLES = examples(
    "recstream convert images photos data/train --part 0/2",
    "recstream convert images photos data/train --part 1/2",
    "recstream merge data/train",
)
_MEMBERS = ("path", "records", "rejected", "shards", "size", "files", "pattern", "notes")


def merge(
    path: Annotated[str, typer.Argument(metavar="PATH", help="The OUT that each part was given.")],
    as_json: Json = False,
) -> None:
    """Publish the parts of a dataset, in order, once all are finished. May be repeated."""
    with reporting_failures(as_json), reporting_warnings() as warnings:
        merged = rs.merge(path)
    if as_json:
        say_json(True, **{name: getattr(merged, name) for name in _MEMBERS}, warnings=warnings)
    else:
        contents = f"{counted(merged.records or 0, 'record')} in {counted(merged.shards, 'shard')}"
        say_sections(
            {
                "Has": [f"{contents}, {decimal(merged.size)}"],
                "Notes": capped(merged.notes),
                "Dataset": [Whole(merged.path)],
                "Glob": [Whole(merged.pattern)] if merged.pattern else [],
            }
        )
