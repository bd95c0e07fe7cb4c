"""`recstream salvage`."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any

import typer

import recstream as rs
from recstream._cli.failures import FAILED, reporting_failures, reporting_warnings
from recstream._cli.help import examples
from recstream._cli.options import Json, Out, Paths, WriterOptions, parameters_of, with_parameters
from recstream._cli.spelling import respell_all, respell_problem
from recstream._cli.terminal import capped, say_json, say_sections
from recstream._formats.resolving import titles
from recstream._wording import counted

EXAMPLES = examples(
    "recstream salvage cut.tfrecord saved.tfrecord",
    "recstream salvage data/train saved/train --shard-size 256MB",
)
HELP = (
    f"Copy the sound records of a damaged {titles(lambda format: format.salvages)} dataset to a "
    "new one.\n\nExits 1 if no record is sound."
)


def _salvage(paths: Paths, out: Out, as_json: Json = False, **options: Any) -> None:
    with reporting_failures(as_json), reporting_warnings():
        report = rs.salvage(paths, out, **options)
        pattern = rs.info(report.files)[0].pattern if report.records else None
    notes = respell_all(report, report.notes)
    if as_json:
        members = dataclasses.asdict(report) | {"notes": notes}
        say_json(report.records > 0, **members, pattern=pattern)
    else:
        wrote = f"{counted(report.records, 'record')} in {counted(len(report.files), 'file')}"
        say_sections(
            {
                "Lost": capped(list(map(respell_problem, report.problems)))
                or ["nothing that the files show"],
                "Notes": capped(notes),
                "Wrote": [wrote if report.records else "nothing"],
                "Glob": [pattern] if pattern else [],
            }
        )
    if not report.records:
        raise typer.Exit(FAILED)


# The format is the source's, the count is not known ahead, and no sound record is refused.
_SHARED = parameters_of(WriterOptions, without=("format", "shards", "on_error", "max_errors"))
*_OWN, _ = inspect.signature(_salvage, eval_str=True).parameters.values()
salvage = with_parameters(_salvage, [*_OWN, *_SHARED])
