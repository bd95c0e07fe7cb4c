"""`recstream verify`."""

from __future__ import annotations

import dataclasses
from typing import Annotated

import typer

import recstream as rs
from recstream._cli.failures import FAILED, reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json, Paths, Progress
from recstream._cli.spelling import respell_all, respell_problem
from recstream._cli.terminal import say_json, say_sections
from recstream._layout import capped
from recstream._problem import is_unsupported
from recstream._wording import counted

EXAMPLES = examples("recstream verify data/train", "recstream verify data/*.tfrecord --deep")


def verify(
    paths: Paths,
    deep: Annotated[
        bool,
        typer.Option(
            "--deep",
            metavar="",
            help="Also parse every record, decode every image, and check that masks match their "
            "image and boxes.",
        ),
    ] = False,
    progress: Progress = True,
    as_json: Json = False,
) -> None:
    """Read every byte of a dataset, and report any damage and its location.

    Exits with 1 if it finds a problem.
    """
    with reporting_failures(as_json):
        report = rs.verify(paths, deep=deep, progress=progress)
    if as_json:
        say_json(report.ok, **dataclasses.asdict(report))
    else:
        problems = capped(list(map(respell_problem, report.problems)))
        notes = capped(respell_all(report, report.notes))
        say_sections({"Problems": problems, "Notes": notes, **_verdict(report)})
    if not report.ok:
        raise typer.Exit(FAILED)


def _verdict(report: rs.Report) -> dict[str, list[str]]:
    files = counted(len(report.files), "file")
    if report.ok:
        return {"Valid": [f"{counted(report.records, 'record')} in {files}"]}
    problems = counted(len(report.problems), "problem")
    verdict = "Unchecked" if all(map(is_unsupported, report.problems)) else "Invalid"
    return {verdict: [f"{problems}; {counted(report.records, 'valid record')} in {files}"]}
