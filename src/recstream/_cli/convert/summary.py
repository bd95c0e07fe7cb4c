"""The closing summary of a conversion."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from rich.filesize import decimal

from recstream._cli.spelling import respell_all
from recstream._cli.terminal import aligned, capped, say, say_json, say_sections
from recstream._io import paths
from recstream._platform import shell_quoted
from recstream._reader.catalogs import loading_lines
from recstream._wording import counted
from recstream.convert import Report
from recstream.convert._engine.splits import PLACEHOLDER
from recstream.convert._report import EXAMPLES, ClassCount, is_an_addition, some

_CLASSES_LISTED = 20
_CLASSES_IN_A_TABLE = 100


def show_report(
    report: Report, out: str, format: str, warnings: list[str], obstacles: list[str], as_json: bool
) -> None:
    """`obstacles` are why the run that a dry run has tried would fail."""
    report = _respelled(report)
    if as_json:
        members = dataclasses.asdict(report)
        members["loading"] = _loading(report, out)
        say_json(not obstacles, **members, format=format, warnings=warnings, obstacles=obstacles)
    else:
        ending = _ending(report, out) | {"Would fail": obstacles}
        say_sections(_opening(report) | {"Format": [format]} | _contents(report) | ending)
        _show_loading(report, out)


def show_splits(
    reports: dict[str, Report],
    out: str,
    format: str,
    warnings: list[str],
    obstacles: list[str],
    as_json: bool,
) -> None:
    """What is said of the source is said once, after the splits."""
    reports = {name: _respelled(report) for name, report in reports.items()}
    if as_json:
        splits = {
            name: dataclasses.asdict(report)
            | {"loading": _loading(report, out.replace(PLACEHOLDER, name))}
            for name, report in reports.items()
        }
        say_json(
            not obstacles, splits=splits, format=format, warnings=warnings, obstacles=obstacles
        )
        return
    first = next(iter(reports.values()))
    shared = [note for note in first.notes if all(note in each.notes for each in reports.values())]
    for name, report in reports.items():
        notes = [note for note in report.notes if note not in shared]
        own = _contents(report) | {"Classes": [], "Ignored": [], "Notes": notes}
        ending = _ending(report, out.replace(PLACEHOLDER, name))
        say_sections({"Split": [name]} | _opening(report) | own | ending)
        say("", "")
    classes = [] if first.part else list(_classes_by_split(reports))
    of_source = {"Classes": classes, "Ignored": _contents(first)["Ignored"], "Notes": shared}
    say_sections({"Format": [format]} | of_source | {"Would fail": obstacles})
    _show_loading(first, out.replace(PLACEHOLDER, next(iter(reports))))


def _loading(report: Report, out: str) -> dict[str, str]:
    return loading_lines(paths.join(report.folder, paths.split(out)[1])) if report.files else {}


def _show_loading(report: Report, out: str) -> None:
    """With no indent, so that the lines can be pasted."""
    for consumer, code in _loading(report, out).items():
        say("", "")
        say(f"# Load it with {consumer}", "")
        for line in code.split("\n"):
            say("", line)


def _respelled(report: Report) -> Report:
    rejects, notes = respell_all(report, report.rejects), respell_all(report, report.notes)
    respelled = copy.copy(report)
    vars(respelled).update(rejects=rejects, notes=notes)
    return respelled


def _ending(report: Report, out: str) -> dict[str, list[str]]:
    return _forecast(report) if report.dry_run else _places(report, out)


def _classes_by_split(reports: dict[str, Report]) -> Iterator[str]:
    """A table, with a row for each class and a column for each split."""
    first = next(iter(reports.values()))
    if not first.classes:
        yield "none"
        return
    if any(map(is_an_addition, reports.values())):
        yield "in this addition:"
    shown = first.classes[:_CLASSES_IN_A_TABLE]
    last = first.classes[-1].id
    names = [counted(0, first.counted)[2:], *(f"{c.id:>{len(str(last))}}  {c.name}" for c in shown)]
    lines = aligned(names)
    for split, report in reports.items():
        cells = [split, *(f"{entry.count:,}" for entry in report.classes[: len(shown)])]
        width = max(map(len, cells))
        lines = [f"{line}  {cell:>{width}}" for line, cell in zip(lines, cells, strict=True)]
    yield from lines
    if more := len(first.classes) - len(shown):
        yield f"and {more:,} more, which --json lists"


def _opening(report: Report) -> dict[str, list[str]]:
    stats = report.stats
    records, size = counted(stats.records, "record"), decimal(stats.bytes_written)
    if report.dry_run:
        return {"Dry run": [f"{records} in {counted(stats.shards, 'shard')}; nothing was written"]}
    # An addition's `files` are all of the dataset's.
    is_own = not report.part and not is_an_addition(report)
    files = counted(len(report.files), "file") if is_own else counted(stats.shards, "shard")
    wrote = [f"{records} in {files}, {size}"]
    if is_an_addition(report) and not stats.shards:
        return {"Wrote": ["no records"]}
    if not stats.resumed:
        return {"Wrote": wrote}
    done = f"an earlier run had done {stats.resumed:,} of the {counted(_inputs(report), 'input')}"
    return {"Resumed": [done], "Has": wrote}


def _contents(report: Report) -> dict[str, list[str]]:
    stats = report.stats
    rate = (_inputs(report) - stats.resumed) / max(stats.seconds, 1e-9)
    rejected = capped(report.rejects) if report.dry_run else []
    if report.rejects_file:
        listed = "to be listed" if report.part else "listed"
        rejected = [f"{stats.rejected:,}, {listed} in {report.rejects_file}"]
        rejected += (f"  {error}" for error in report.rejects[:EXAMPLES])
    return {
        "Classes": [] if report.part else list(_classes(report)),
        "Ignored": [
            _tally(reason, tally.count, tally.examples) for reason, tally in report.ignored.items()
        ],
        "Converted": [
            _tally(change, tally.count, tally.examples)
            for change, tally in stats.conversions.items()
        ],
        "Found": list(_findings(report)),
        "Rejected": rejected,
        "Notes": report.notes,
        "Time": [
            f"{stats.seconds:.1f} s, {rate:,.0f} inputs/s (caller {stats.caller_seconds:.1f} s, "
            f"encoders {stats.encoder_seconds:.1f} s, disk {stats.disk_seconds:.1f} s)"
        ],
    }


def _places(report: Report, out: str) -> dict[str, list[str]]:
    if report.part:
        done = "part {} of {} is finished".format(*report.part)
        return {"Next": [f"{done}; when all are, run: recstream merge {shell_quoted(out)}"]}
    return {"Folder": [report.folder], "Glob": [report.pattern]}


def _forecast(report: Report) -> dict[str, list[str]]:
    size = decimal(report.stats.bytes_written)
    if report.scratch_size:
        size += f", and {decimal(report.scratch_size)} for a temporary copy"
    if report.free_space is not None:
        size += f", with {decimal(report.free_space)} free for {report.folder}"
    return {"Size": [size]}


def _inputs(report: Report) -> int:
    return report.stats.records + report.stats.rejected + report.stats.filtered


def _findings(report: Report) -> Iterator[str]:
    for kind, count in report.finding_counts.items():
        yield f"{kind}: {count:,}"
        for finding in islice((f for f in report.findings if f.kind == kind), EXAMPLES):
            yield f"  {finding.file}: {finding.detail}" if finding.detail else f"  {finding.file}"
    if max(report.finding_counts.values(), default=0) > EXAMPLES:
        yield f"listed in {report.findings_file}" if report.findings_file else "--json lists them"


def _classes(report: Report) -> Iterator[str]:
    def described(entry: ClassCount) -> str:
        return f"{entry.name}: {counted(entry.count, report.counted)}"

    classes = report.classes
    if not classes:
        yield "none"
        return
    first, last = classes[0].id, classes[-1].id
    yield f"{len(classes):,}, with ids {first} to {last}" if first != last else "1"
    if is_an_addition(report):
        yield "in this addition:"
    if len(classes) <= _CLASSES_LISTED:
        width = len(str(last))
        yield from (f"{entry.id:>{width}}  {described(entry)}" for entry in classes)
    else:
        yield f"smallest {described(min(classes, key=attrgetter('count')))}"
        yield f"largest {described(max(classes, key=attrgetter('count')))}"
        if empty := [entry.name for entry in classes if not entry.count]:
            yield f"{len(empty):,} with none: {some(empty)}"
    if report.nested:
        yield f"{counted(report.nested, 'image')} came from folders inside a class's folder"


def _tally(what: str, count: int, examples: Sequence[str]) -> str:
    shown = list(examples[:EXAMPLES])
    if count > len(shown):
        shown.append("...")
    return f"{count:,} {what}: {', '.join(shown)}" if examples else f"{count:,} {what}"
