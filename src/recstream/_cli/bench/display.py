"""Prints the results of the write benchmark."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any

from rich.filesize import decimal

from recstream._cli.bench import samples, timing
from recstream._cli.bench.advice import advise
from recstream._cli.bench.figures import figure, megabytes
from recstream._cli.bench.results import Measured, Results
from recstream._cli.bench.verdict import Limit, bottleneck, limit_of, limits
from recstream._cli.bench.workloads import FORMATS, IMAGES
from recstream._cli.terminal import say, say_json, say_sections, say_table
from recstream._message import Whole
from recstream._wording import counted

_MEANINGS: dict[Limit, str] = {
    "disk": "the disk",
    "syncs": "the wait for syncs",
    "caller": "the caller's thread",
    "encoders": "the encoders (CPU)",
    "I/O thread": "the I/O thread",
    "mixed": "no single part",
}


def show(results: Results) -> None:
    place, disk = results.place, results.disk
    kind = f"{place.file_system}, " if place.file_system else ""
    direct = f"{megabytes(disk.direct)} MB/s direct" if disk.direct else "direct is not supported"
    say_sections(
        {
            "Folder": [Whole(place.path)],
            "Machine": [f"{kind}{decimal(place.free)} free, {counted(results.cpus, 'CPU')}"],
            "Disk": [f"{megabytes(disk.buffered)} MB/s buffered, {direct}"],
        }
    )
    for heading, titles in (
        (f"Formats, {samples.ROW_SIDE}x{samples.ROW_SIDE} rows", FORMATS),
        (f"Images, {samples.WIDTH}x{samples.HEIGHT}", IMAGES),
    ):
        found = results.workloads
        _table(heading, {titles[name]: found[name] for name in titles if name in found}, results)
    _table("Workers, pixels to JPEG", _scaling(results), results)
    say("", "")
    say_sections(
        {
            "Bottleneck": _bottleneck(results),
            "Memory": _memory(results),
            "Advice": [f"- {each}" for each in advise(results)],
            "Skipped": ["out of time for: " + "; ".join(results.skipped)]
            if results.skipped
            else [],
            "Method": [
                "The data is generated; its images compress as photos do. Rates are of stored "
                f"bytes, and include the syncs. Measured in {results.seconds:.0f} s."
            ],
        }
    )


def show_json(results: Results) -> None:
    def data(each: Measured) -> dict[str, Any]:
        return {
            "name": each.name,
            "workers": each.workers,
            "records_per_second": each.run.record_rate,
            "bytes_per_second": each.run.byte_rate,
            "memory": each.memory,
            "limit": limit_of(each, results),
            "runs": each.runs,
            **dataclasses.asdict(each.run),
        }

    say_json(
        True,
        **dataclasses.asdict(results.place),
        cpus=results.cpus,
        disk=dataclasses.asdict(results.disk),
        publish_seconds=results.publish_seconds,
        workloads=list(map(data, results.workloads.values())),
        scaling=list(map(data, results.scaling)),
        skipped=results.skipped,
        bottleneck=bottleneck(results),
        advice=advise(results),
        seconds=results.seconds,
    )


def _table(heading: str, rows: Mapping[str, Measured], results: Results) -> None:
    table = [[heading, "Records/s", "MB/s", "Of disk", "Memory", "Limit"]]
    for title, each in rows.items():
        run = each.run
        figures = (
            figure(run.record_rate),
            megabytes(run.byte_rate),
            f"{run.byte_rate / results.disk.best:.0%}",
            f"{each.memory / 1e6:,.0f} MB",
        )
        table.append([f"  {title}", *figures, limit_of(each, results)])
    if rows:
        say_table(table, "<>>>><", (28, 9, 6, 7, 7, 0))


def _scaling(results: Results) -> dict[str, Measured]:
    rows = {}
    for each in results.scaling:
        first = results.scaling[0]
        gain = "" if each is first else f"{each.run.record_rate / first.run.record_rate:.1f}x"
        rows[f"{each.workers:<5}{gain}"] = each
    return rows


def _bottleneck(results: Results) -> list[str]:
    main = bottleneck(results)
    if main is None:
        return []
    counts = Counter(limits(results).values())
    total = counted(len(results.workloads), "workload")
    parts = [f"{_MEANINGS[main]} in {counts.pop(main)} of {total}"]
    parts += [f"{_MEANINGS[limit]} in {count}" for limit, count in counts.most_common()]
    text = ", ".join(parts)
    return [f"{text[0].upper()}{text[1:]}."]


def _memory(results: Results) -> list[str]:
    growths = [each.memory for each in (*results.workloads.values(), *results.scaling)]
    if not growths:
        return []
    return [
        f"Writing added at most {max(growths) / 1e6:,.0f} MB to peak resident memory, with a "
        f"budget of {timing.budget(results.cpus) / 1e6:,.0f} MB."
    ]
