"""`recstream verify`."""

from __future__ import annotations

import dataclasses
from typing import Annotated

import typer

import recstream as rs
from recstream._cli.failures import FAILED, reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json, Paths
from recstream._cli.spelling import respell_all, respell_problem
from recstream._cli.terminal import say_json, say_sections
from recstream._layout import capped
from recstream._problem import is_unsupported
from recstream._wording import counted

EXAMPLES = examples("recstream verify data/train", "recstream verify data/*.tfrecord --deep")


def verify(
    paths: Paths,
    deep: Annotated[
        bool, typer.Option("--deep", metavar="", help="Also parse records and decode images.")
    ] = False,
    progress: Annotated[bool, typer.Option(metavar="", help="Show progress on stderr.")] = True,
    as_json: Json = False,
) -> None:
    """Read datasets through, and say what is damaged and where. Exits 1 if anything is."""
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
        return {"Sound": [f"{counted(report.records, 'record')} in {files}"]}
    problems = counted(len(report.problems), "problem")
    verdict = "Unchecked" if all(map(is_unsupported, report.problems)) else "Not sound"
    return {verdict: [f"{problems}; {counted(report.records, 'sound record')} in {files}"]}
