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
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="The output path that every part was given.")
    ],
    as_json: Json = False,
) -> None:
    """Publish the finished parts of a dataset as one dataset, in part order.

    Every part must have finished. It is safe to run the command again.
    """
    with reporting_failures(as_json), reporting_warnings() as warnings:
        merged = rs.merge(path)
    if as_json:
        say_json(True, **{name: getattr(merged, name) for name in _MEMBERS}, warnings=warnings)
    else:
        contents = f"{counted(merged.records or 0, 'record')} in {counted(merged.shards, 'shard')}"
        say_sections(
            {
                "Records": [f"{contents}, {decimal(merged.size)}"],
                "Notes": capped(merged.notes),
                "Dataset": [Whole(merged.path)],
                "Glob": [Whole(merged.pattern)] if merged.pattern else [],
            }
        )
