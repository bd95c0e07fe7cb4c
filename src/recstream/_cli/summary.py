"""The closing summary of a conversion."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from operator import attrgetter

from rich.filesize import decimal

from recstream._cli.terminal import say_json, say_sections
from recstream.convert._errors import EXAMPLES, counted, some
from recstream.convert._report import ClassCount, Report

_CLASSES_LISTED = 20


def show_report(report: Report, warnings: list[str], as_json: bool) -> None:
    if as_json:
        say_json(True, **dataclasses.asdict(report), warnings=warnings)
    else:
        say_sections(_sections(report))


def _sections(report: Report) -> dict[str, list[str]]:
    stats = report.stats
    inputs = stats.records + stats.rejected + stats.filtered
    rate = (inputs - stats.resumed) / max(stats.seconds, 1e-9)
    return {
        "Resumed": [f"an earlier run had done {stats.resumed:,} of the {counted(inputs, 'input')}"]
        if stats.resumed
        else [],
        "Has" if stats.resumed else "Wrote": [
            f"{counted(stats.records, 'record')} in {counted(len(report.files), 'file')}, "
            f"{decimal(stats.bytes_written)}"
        ],
        "Classes": list(_classes(report)),
        "Ignored": [
            _tally(reason, tally.count, tally.examples) for reason, tally in report.ignored.items()
        ],
        "Converted": [
            _tally(change, tally.count, tally.examples)
            for change, tally in stats.conversions.items()
        ],
        "Rejected": [f"{stats.rejected:,}, listed in {report.rejects_file}"]
        if report.rejects_file
        else [],
        "Time": [
            f"{stats.seconds:.1f} s, {rate:,.0f} inputs/s (caller {stats.caller_seconds:.1f} s, "
            f"encoders {stats.encoder_seconds:.1f} s, disk {stats.disk_seconds:.1f} s)"
        ],
        "Folder": [report.folder],
        "Glob": [report.pattern],
    }


def _classes(report: Report) -> Iterator[str]:
    classes = report.classes
    if not classes:
        yield "none: the records have no labels"
        return
    yield f"{len(classes):,}, with ids {classes[0].id} to {classes[-1].id}"
    if len(classes) <= _CLASSES_LISTED:
        width = len(str(classes[-1].id))
        yield from (f"{entry.id:>{width}}  {_class(entry)}" for entry in classes)
    else:
        yield f"smallest {_class(min(classes, key=attrgetter('records')))}"
        yield f"largest {_class(max(classes, key=attrgetter('records')))}"
        if empty := [entry.name for entry in classes if not entry.records]:
            yield f"{len(empty):,} with no records: {some(empty)}"
    if report.nested:
        yield f"{counted(report.nested, 'image')} came from folders inside a class's folder"


def _class(entry: ClassCount) -> str:
    return f"{entry.name}: {counted(entry.records, 'record')}"


def _tally(what: str, count: int, examples: Sequence[str]) -> str:
    shown = list(examples[:EXAMPLES])
    if count > len(shown):
        shown.append("...")
    return f"{count:,} {what}: {', '.join(shown)}" if examples else f"{count:,} {what}"
