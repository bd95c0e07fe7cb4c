"""Prints the outcome of a conversion, as a summary or as JSON."""

from __future__ import annotations

import dataclasses
from typing import Any

from recstream._cli.spelling import respell, respell_all
from recstream._cli.terminal import say_json, say_lines
from recstream._layout import Line
from recstream.convert import Report
from recstream.convert._report import asked_of
from recstream.convert._summary import loading, obstacles, summary, summary_of_splits


def show(outcome: Report | dict[str, Report], warnings: list[str], as_json: bool) -> bool:
    """Prints the outcome. Returns False if a dry run found that the real run would fail."""
    reports = list(outcome.values()) if isinstance(outcome, dict) else [outcome]
    in_the_way = list(map(respell, obstacles(reports)))
    if as_json:
        asked = asked_of(reports[0])
        assert asked
        if isinstance(outcome, dict):
            members = {"splits": {name: _members(report) for name, report in outcome.items()}}
        else:
            members = _members(outcome)
        say_json(
            not in_the_way, **members, format=asked.format, warnings=warnings, obstacles=in_the_way
        )
    else:
        lines = summary_of_splits(outcome) if isinstance(outcome, dict) else summary(outcome)
        say_lines(Line(heading, respell(text)) for heading, text in lines)
    return not in_the_way


def _members(report: Report) -> dict[str, Any]:
    return dataclasses.asdict(report) | {
        "rejects": respell_all(report, report.rejects),
        "notes": respell_all(report, report.notes),
        "loading": loading(report),
    }
