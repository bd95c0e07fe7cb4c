"""Advice on what to change. Each sentence appears only if the measurements support it."""

from __future__ import annotations

from collections.abc import Iterator

from recstream._cli.bench.results import Results
from recstream._cli.bench.verdict import limit_of, limits
from recstream._cli.bench.workloads import PLAIN, TITLES
from recstream._wording import counted

# A smaller ratio than this between two short runs may be chance.
_CLEARLY = 1.3
_AS_GOOD = 0.9
_GOT_THEIR_CPUS = 0.8
_SLOW_PUBLISH_SECONDS = 0.25


def advise(results: Results) -> list[str]:
    sources = (_place, _syncs, _disk, _gzip, _caller, _workers, _images)
    return [sentence for source in sources for sentence in source(results)]


def _place(results: Results) -> Iterator[str]:
    if results.place.in_memory:
        yield (
            f"This folder is in RAM ({results.place.file_system}), so these are not a disk's "
            "figures. Measure the folder that the dataset will be in."
        )


def _syncs(results: Results) -> Iterator[str]:
    publish = results.publish_seconds
    if publish is not None and publish >= _SLOW_PUBLISH_SECONDS:
        yield (
            f"Syncs are slow here: a dataset of one record takes {publish:.1f} s. Write few, "
            "large shards. The rates include that time, so a long job will do better."
        )


def _disk(results: Results) -> Iterator[str]:
    if "disk" in limits(results).values() and not results.place.in_memory:
        yield (
            "Where the disk is the limit, more workers will not help. Store fewer bytes, or "
            "write to a faster file system."
        )


def _gzip(results: Results) -> Iterator[str]:
    faster, slower = [], []
    for name in TITLES:
        if gain := _ratio(results, f"{name}_gzip", name):
            if gain >= _CLEARLY:
                faster.append(f"{TITLES[name]} {gain:.1f}x")
            elif gain <= 1 / _CLEARLY:
                slower.append(f"{TITLES[name]} {1 / gain:.1f}x")
    if faster:
        yield (
            f'compression="gzip" makes {" and ".join(faster)} faster here, on rows that it '
            "compresses to about half. It does not shrink JPEG or PNG."
        )
    if slower:
        yield f"gzip makes {' and '.join(slower)} slower here. Use it only to save space."


def _caller(results: Results) -> Iterator[str]:
    gain = _ratio(results, f"{PLAIN}_batch", PLAIN)
    if gain and gain >= _CLEARLY and limits(results)[PLAIN] == "caller":
        yield f"Give small rows to write_batch: it is {gain:.1f}x as fast as one write per row."
    elif "caller" in limits(results).values():
        yield (
            "Where the caller's thread is the limit, more workers will not help, and any work "
            "of your own in that thread lowers the rate."
        )


def _workers(results: Results) -> Iterator[str]:
    if len(results.scaling) < 2:
        return
    first, last = results.scaling[0], results.scaling[-1]
    # A worker's busy time includes the time that it waits for a CPU.
    if last.run.cpu_seconds < _GOT_THEIR_CPUS * last.run.encoder_seconds:
        yield (
            f"The workers got only {last.run.cpu_seconds / last.run.seconds:.1f} of {results.cpus} "
            "CPUs, so other programs or a quota limit these figures. Measure again when the "
            "machine is idle."
        )
        return
    best = max(each.run.record_rate for each in results.scaling)
    enough = next(each for each in results.scaling if each.run.record_rate >= _AS_GOOD * best)
    limit = limit_of(last, results)
    gain = last.run.record_rate / first.run.record_rate
    if enough is not last and limit != "syncs":
        yield (
            f"JPEG encoding gains little or nothing beyond {counted(enough.workers, 'worker')}. "
            f"workers={enough.workers} leaves the other CPUs free."
        )
    elif limit == "encoders" and gain >= _CLEARLY:
        yield (
            f"Keep the default of one worker per CPU: {last.workers} workers encode JPEG "
            f"{gain:.1f}x as fast as one. They are all busy, so more CPUs should help."
        )


def _images(results: Results) -> Iterator[str]:
    gain = _ratio(results, "jpeg_kept", "jpeg")
    if gain and gain >= _CLEARLY:
        yield (
            "If your images are JPEGs, pass their paths or bytes, not their pixels: keeping "
            f"them is {gain:.1f}x as fast as encoding."
        )
    gain = _ratio(results, "jpeg_header", "jpeg_kept")
    if gain and gain >= _CLEARLY:
        yield (
            f'For JPEGs that you trust, check="header" is {gain:.1f}x as fast. It does not find '
            "damage past the header."
        )
    gain = _ratio(results, "jpeg", "png")
    if gain and gain >= _CLEARLY:
        yield (
            f'If lossy storage is acceptable, rs.Image("jpeg") stores photos {gain:.1f}x as fast '
            "as PNG."
        )


def _ratio(results: Results, name: str, other: str) -> float | None:
    """Returns the ratio of two workloads' record rates, or None if either is unreliable."""
    found = limits(results)
    if any(found.get(each) in (None, "syncs") for each in (name, other)):
        return None
    return results.workloads[name].run.record_rate / results.workloads[other].run.record_rate
