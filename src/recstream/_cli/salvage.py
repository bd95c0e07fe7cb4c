"""`recstream salvage`."""

from __future__ import annotations

import dataclasses
from typing import Any

import typer

import recstream as rs
from recstream._cli.failures import FAILED, reporting_failures, reporting_warnings
from recstream._cli.help import examples
from recstream._cli.options import Json, Out, Paths, WriterOptions, with_groups
from recstream._cli.terminal import capped, say_json, say_sections
from recstream._wording import counted

EXAMPLES = examples(
    "recstream salvage cut.tfrecord saved.tfrecord",
    "recstream salvage data/train saved/train --shard-size 256MB",
)


# The format is the source's, the count is not known ahead, and no sound record is refused.
@with_groups(WriterOptions, without=("format", "shards", "on_error", "max_errors"))
def salvage(paths: Paths, out: Out, as_json: Json = False, **options: Any) -> None:
    """Copy the sound records of a damaged TFRecord or IDX dataset to a new one.

    Exits 1 if no record is sound.
    """
    with reporting_failures(as_json), reporting_warnings():
        report = rs.salvage(paths, out, **options)
        pattern = rs.info(report.files)[0].pattern if report.records else None
    if as_json:
        say_json(report.records > 0, **dataclasses.asdict(report), pattern=pattern)
    else:
        wrote = f"{counted(report.records, 'record')} in {counted(len(report.files), 'file')}"
        say_sections(
            {
                "Lost": capped(report.problems) or ["nothing that the files show"],
                "Notes": capped(report.notes),
                "Wrote": [wrote if report.records else "nothing"],
                "Glob": [pattern] if pattern else [],
            }
        )
    if not report.records:
        raise typer.Exit(FAILED)
