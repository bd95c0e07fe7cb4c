"""Shows the outcome of a conversion: as its summary, or as JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from recstream._cli.spelling import respell, respell_all
from recstream._cli.terminal import say_json, say_lines
from recstream._layout import Line
from recstream.convert import Report
from recstream.convert._summary import loading, summary, summary_of_splits


def show_report(
    report: Report, out: str, format: str, warnings: list[str], obstacles: list[str], as_json: bool
) -> None:
    """`obstacles` are why the run that a dry run has tried would fail."""
    if as_json:
        members = _members(report)
        say_json(not obstacles, **members, format=format, warnings=warnings, obstacles=obstacles)
    else:
        _show(summary(report, obstacles))


def show_splits(
    reports: dict[str, Report],
    out: str,
    format: str,
    warnings: list[str],
    obstacles: list[str],
    as_json: bool,
) -> None:
    if as_json:
        splits = {name: _members(report) for name, report in reports.items()}
        say_json(
            not obstacles, splits=splits, format=format, warnings=warnings, obstacles=obstacles
        )
    else:
        _show(summary_of_splits(reports, obstacles))


def _show(lines: Iterable[Line]) -> None:
    say_lines(Line(heading, respell(text)) for heading, text in lines)


def _members(report: Report) -> dict[str, Any]:
    return dataclasses.asdict(report) | {
        "rejects": respell_all(report, report.rejects),
        "notes": respell_all(report, report.notes),
        "loading": loading(report),
    }
