"""Prints the results of the read benchmark."""

from __future__ import annotations

import dataclasses
from itertools import groupby

from rich.filesize import decimal

from recstream._cli.bench.figures import figure, megabytes
from recstream._cli.bench.reads.schedule import Reading, Results
from recstream._cli.terminal import say, say_json, say_sections, say_table
from recstream._io.paths import is_url
from recstream._message import Whole
from recstream._wording import counted

_NOTICEABLE = 50_000  # bytes per second; anything less is shown as 0.0 MB/s


def show(results: Results) -> None:
    subject = results.subject
    shards = len(subject.plain.shards)
    count = f"{counted(subject.counted_records, 'record')} in " * (subject.counted_shards == shards)
    say_sections(
        {
            "Dataset": [Whole(results.path)],
            "Format": [subject.format + f", {subject.compression}" * bool(subject.compression)],
            "Size": [f"{count}{counted(shards, 'shard')}, {decimal(subject.size)}"],
            "Machine": [counted(results.cpus, "CPU")],
        }
    )
    for _, readings in groupby(results.readings, lambda each: each.name):
        _table(list(readings))
    say("", "")
    say_sections(
        {
            "Cache": [_on_the_cache(results)],
            "Notes": [f"- {note}" for note in _notes(results)],
            "Skipped": ["out of time for: " + "; ".join(results.skipped)]
            if results.skipped
            else [],
            "Method": [
                "Each worker is a process that reads one record at a time. MB/s counts stored "
                f"bytes, estimated from the mean record size. Measured in {results.seconds:.0f} s."
            ],
        }
    )


def show_json(results: Results) -> None:
    subject = results.subject
    say_json(
        True,
        path=results.path,
        format=subject.format,
        compression=subject.compression,
        shards=len(subject.plain.shards),
        size=subject.size,
        counted={
            "shards": subject.counted_shards,
            "records": subject.counted_records,
            "seconds": subject.counting_seconds,
        },
        cpus=results.cpus,
        reads=list(map(dataclasses.asdict, results.readings)),
        skipped=results.skipped,
        notes=[_on_the_cache(results), *_notes(results)],
        seconds=results.seconds,
    )


def _table(readings: list[Reading]) -> None:
    first = readings[0]
    heading = first.name.capitalize() + f", {first.order}" * (first.order != first.name)
    table = [[heading, "Records/s", "Gain", "MB/s", "Fetched MB/s", "CPU"]]
    for each in readings:
        shows_gain = each is not first and first.records
        gain = f"{each.records_per_second / first.records_per_second:.1f}x" if shows_gain else ""
        rates = each.bytes_per_second, each.fetched_per_second
        stored, fetched = ("-" if rate is None else megabytes(rate) for rate in rates)
        title, records = f"  {counted(each.workers, 'worker')}", figure(each.records_per_second)
        table.append([title, records, gain, stored, fetched, f"{each.cpu_share:.0%}"])
    say_table(table, "<>>>>>", (22, 9, 5, 7, 14, 5))


def _on_the_cache(results: Results) -> str:
    fetched = [each.fetched_per_second for each in results.readings]
    if is_url(results.path):
        return "Reads went to the object store, and did not use this machine's page cache."
    if None in fetched or not fetched:
        return (
            "This system does not report what came from the page cache. If the dataset fits in "
            "memory, these are probably the rates of the cache, not of the storage."
        )
    if all((rate or 0) < _NOTICEABLE for rate in fetched):
        return (
            "The kernel fetched next to nothing from storage, so these are the rates of the page "
            "cache, unless the dataset is on a mount whose reads the kernel does not count. A "
            "dataset too large for memory will read more slowly, especially in random order."
        )
    return (
        "Fetched is what the kernel read from storage, including read-ahead. The rest came from "
        "the page cache. Each row warms the cache for the next, which may explain some gains."
    )


def _notes(results: Results) -> list[str]:
    subject, notes = results.subject, []
    shards, took = len(subject.plain.shards), f"{subject.counting_seconds:.1f} s"
    if not subject.counted_shards:
        notes.append("There was no time to count its records for random reads; raise --seconds.")
    elif subject.plain.indexed is None:
        notes.append("The files are compressed as a whole, so they cannot be read at random.")
    elif subject.counted_shards < shards:
        notes.append(
            f"Random reads use only the first {subject.counted_shards:,} of {shards:,} shards. "
            f"Finding their records took {took}. A worker does that once for each shard."
        )
    elif subject.counting_seconds >= 0.1:
        notes.append(
            f"Finding the records for random reads took {took}. Each worker does that once."
        )
    if subject.plain.indexed is None and shards < results.cpus:
        notes.append(f"Each worker needs a shard of its own, and the dataset has {shards:,}.")
    if subject.decoded is None:
        notes.append("The dataset has no images to decode.")
    return notes
