"""The summary of a conversion, which both `print(report)` and the command show.

Its lines are `Message` objects, so that the command can show the options in them as flags.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter

from rich.cells import cell_len
from rich.filesize import decimal

from recstream._io import paths
from recstream._layout import Line, aligned, capped, headed, left_out
from recstream._message import Attribute, Whole, by_its_file, joined, spelled, worded
from recstream._platform import shell_quoted
from recstream._reader.catalogs import loading_lines
from recstream._wording import counted, printable
from recstream.convert._report import EXAMPLES, ClassCount, Report, asked_of, is_an_addition, some

_CLASSES_LISTED = 20
_CLASSES_IN_A_TABLE = 100


def summary(report: Report) -> Iterator[Line]:
    ending = _ending(report) | {"Would fail": obstacles([report])}
    yield from headed(_opening(report) | _format(report) | _contents(report) | ending)
    yield from _code(report)


def summary_of_splits(reports: Mapping[str, Report]) -> Iterator[Line]:
    """Yields a section for each split, and then one section for the source that they share."""
    first = next(iter(reports.values()))
    shared = [note for note in _notes(first) if all(note in r.notes for r in reports.values())]
    for name, report in reports.items():
        notes = [note for note in _notes(report) if note not in shared]
        own = _contents(report) | {"Classes": [], "Ignored": [], "Notes": notes}
        yield from headed({"Split": [name]} | _opening(report) | own | _ending(report))
        yield Line()
    classes = [] if first.part else list(_classes_by_split(reports))
    of_source = {"Classes": classes, "Ignored": _ignored(first), "Notes": shared}
    yield from headed(_format(first) | of_source | {"Would fail": obstacles([*reports.values()])})
    yield from _code(first)


def obstacles(reports: Sequence[Report]) -> list[str]:
    """Returns the reasons why a real run would fail, given a dry run's report for each split."""
    if not reports[0].dry_run or (asked := asked_of(reports[0])) is None:
        return []
    found: list[str] = []
    allowed = asked.max_errors if asked.skips else 0
    if allowed is not None and any(each.stats.rejected > allowed for each in reports):
        cure = spelled("raise {max_errors}") if asked.skips else spelled('add {on_error="skip"}')
        found.append("it would stop at a bad input; repair them, or " + cure)
    needed = sum(each.stats.bytes_written for each in reports)
    needed += max(each.scratch_size for each in reports)
    if (free := reports[0].free_space) is not None and needed > free:
        found.append("it would not fit; free some space, write elsewhere, or store less")
    return found


def as_printed(lines: Iterator[Line]) -> str:
    return "\n".join(printable(heading + text) for heading, text in lines)


def loading(report: Report) -> dict[str, str]:
    """Returns the code that loads the dataset, by consumer. It is empty if the files are gone."""
    if report.files and (asked := asked_of(report)):
        with suppress(OSError):
            return loading_lines(paths.join(report.folder, paths.split(asked.out)[1]))
    return {}


def _code(report: Report) -> Iterator[Line]:
    """Yields the loading code without indentation, so that it can be pasted."""
    for consumer, code in loading(report).items():
        yield Line()
        yield Line(f"# Load it with {consumer}")
        yield from (Line("", Whole(line)) for line in code.split("\n"))


def _format(report: Report) -> dict[str, list[str]]:
    return {"Format": [asked.format] if (asked := asked_of(report)) else []}


def _notes(report: Report) -> list[str]:
    return [worded(report, note) for note in report.notes]


def _ending(report: Report) -> dict[str, list[str]]:
    return _forecast(report) if report.dry_run else _places(report)


def _classes_by_split(reports: Mapping[str, Report]) -> Iterator[str]:
    """Yields a table with a row for each class and a column for each split."""
    first = next(iter(reports.values()))
    if not first.classes:
        yield "none"
        return
    if any(map(is_an_addition, reports.values())):
        yield "in this append:"
    shown = first.classes[:_CLASSES_IN_A_TABLE]
    last = first.classes[-1].id
    names = [counted(0, first.counted)[2:], *(f"{c.id:>{len(str(last))}}  {c.name}" for c in shown)]
    lines = aligned(names)
    for split, report in reports.items():
        cells = [split, *(f"{entry.count:,}" for entry in report.classes[: len(shown)])]
        width = max(map(cell_len, cells))
        cells = [" " * (width - cell_len(cell)) + cell for cell in cells]
        lines = [f"{line}  {cell}" for line, cell in zip(lines, cells, strict=True)]
    yield from lines
    if more := len(first.classes) - len(shown):
        yield left_out(more, Attribute("report.classes"))


def _opening(report: Report) -> dict[str, list[str]]:
    stats = report.stats
    records, size = counted(stats.records, "record"), decimal(stats.bytes_written)
    if report.dry_run:
        return {"Dry run": [f"{records} in {counted(stats.shards, 'shard')}; nothing was written"]}
    # After an append, `files` lists all of the dataset's files, not only the new ones.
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
    return {
        "Classes": [] if report.part else list(_classes(report)),
        "Ignored": _ignored(report),
        "Converted": [
            _tally(change, tally.count, tally.examples)
            for change, tally in stats.conversions.items()
        ],
        "Found": list(_findings(report)),
        "Rejected": _rejected(report),
        "Notes": _notes(report),
        "Time": [
            f"{stats.seconds:.1f} s, {rate:,.0f} inputs/s (caller {stats.caller_seconds:.1f} s, "
            f"encoders {stats.encoder_seconds:.1f} s, disk {stats.disk_seconds:.1f} s)"
        ],
    }


def _ignored(report: Report) -> list[str]:
    return [_tally(reason, tally.count, tally.examples) for reason, tally in report.ignored.items()]


def _rejected(report: Report) -> list[str]:
    errors = (by_its_file(worded(report, error)) for error in report.rejects)
    if report.rejects_file:
        listed = "to be listed" if report.part else "listed"
        heading = f"{report.stats.rejected:,}, {listed} in " + Whole(report.rejects_file)
        return [heading, *("  " + error for error in islice(errors, EXAMPLES))]
    return capped(list(errors), lister=Attribute("report.rejects")) if report.dry_run else []


def _places(report: Report) -> dict[str, list[str]]:
    if report.part:
        done = "part {} of {} is finished".format(*report.part)
        out = shell_quoted(asked.out) if (asked := asked_of(report)) else "OUT"
        return {"Next": [f"{done}; when all are, run: " + Whole(f"recstream merge {out}")]}
    return {"Folder": [Whole(report.folder)], "Glob": [Whole(report.pattern)]}


def _forecast(report: Report) -> dict[str, list[str]]:
    size = decimal(report.stats.bytes_written)
    if report.scratch_size:
        size += f", and {decimal(report.scratch_size)} for a temporary copy"
    if report.free_space is not None:
        size += f", with {decimal(report.free_space)} free for " + Whole(report.folder)
    return {"Size": [size]}


def _inputs(report: Report) -> int:
    return report.stats.records + report.stats.rejected + report.stats.filtered


def _findings(report: Report) -> Iterator[str]:
    for kind, count in report.finding_counts.items():
        yield f"{kind}: {count:,}"
        for finding in islice((f for f in report.findings if f.kind == kind), EXAMPLES):
            yield "  " + Whole(finding.file) + (f": {finding.detail}" if finding.detail else "")
    if max(report.finding_counts.values(), default=0) > EXAMPLES:
        if report.findings_file:
            yield "listed in " + Whole(report.findings_file)
        else:
            yield Attribute("report.findings") + " lists them"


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
        yield "in this append:"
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
    shown: list[str] = [Whole(example) for example in examples[:EXAMPLES]]
    if count > len(shown):
        shown.append("...")
    return f"{count:,} {what}: " + joined(", ", shown) if examples else f"{count:,} {what}"
