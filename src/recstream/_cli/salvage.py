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
from recstream._cli.terminal import say_json, say_sections
from recstream._layout import capped
from recstream._message import Whole
from recstream._wording import counted

EXAMPLES = examples(
    "recstream salvage cut.tfrecord saved.tfrecord",
    "recstream salvage data/train saved/train --shard-size 256MB",
    "recstream salvage killed.h5 killed.h5",
)
HELP = (
    "Copy the intact records of a damaged or unfinished dataset to a new dataset.\n\n"
    "From an unfinished run, it copies every record that was safely on disk. If OUT is that run's "
    "own path, the run is published in place. A salvage itself cannot be resumed.\n\n"
    "Exits with 1 if no record is intact."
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
                or ["nothing, as far as the files show"],
                "Notes": capped(notes),
                "Wrote": [wrote if report.records else "nothing"],
                "Glob": [Whole(pattern)] if pattern else [],
            }
        )
    if not report.records:
        raise typer.Exit(FAILED)


# These options do not apply. The format is always the source's, the record count is not known in
# advance, no intact record is rejected, and a salvage cannot resume.
_NOT_FOR_IT = ("format", "shards", "on_error", "max_errors", "append_id", "checkpoint_seconds")
_SHARED = parameters_of(WriterOptions, without=(*_NOT_FOR_IT, "storage_options"))
*_OWN, _ = inspect.signature(_salvage, eval_str=True).parameters.values()
salvage = with_parameters(_salvage, [*_OWN, *_SHARED])
