"""Whether a conversion's output will fit its disk."""

from __future__ import annotations

import contextlib
import errno
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from rich.filesize import decimal

from recstream import RecordWriter, RecstreamError, info, is_complete
from recstream.convert._running.order import Indexes, Order
from recstream.convert._running.output import Output
from recstream.convert._running.source import Source

_SAMPLES = 4
_MARGIN = 0.8


def require_room(
    source: Source, count: int, out: Output, options: Mapping[str, Any], shuffled: bool
) -> None:
    """Raises only if every one of several samples says that `count` inputs clearly do not fit."""
    if (room := out.free_space()) is None:
        return
    if str(options.get("if_exists")).lower() == "resume":
        if options.get("part") or is_complete(out):  # what a part has staged does not show
            return
        with contextlib.suppress(FileNotFoundError):
            room += sum(dataset.size for dataset in info(out))
    scratch = source.scratch_size(shuffled)
    needs = [f"{decimal(scratch)} for a temporary copy of the source"] if scratch else []
    if scratch <= room:  # else even a sample may not fit
        estimates = []
        for sample in _samples(source):
            estimates.append(_estimate(source, out, options, sample) * count)
            if _MARGIN * estimates[-1] + scratch <= room:
                return
        if not estimates:
            return
        needs.insert(0, f"about {decimal(round(min(estimates)))}")
    raise OSError(
        errno.ENOSPC,
        f"The output needs {' and '.join(needs)}, and there is room for {decimal(room)}, so "
        "nothing was written. Free some space, or write elsewhere",
        out.folder,
    )


def _samples(source: Source) -> Iterator[Indexes]:
    """Of two inputs or more, ascending."""
    count, order = source.count, Order(source.count, seed=0)
    step = max(2, min(source.sample_size, count // _SAMPLES))
    if source.streamed and count > 1:  # the others cost a pass each, so they only confirm this
        yield np.arange(step, dtype=np.int64)
    for start in range(0, min(_SAMPLES * step, count - 1), step):
        yield np.sort(order.at(np.arange(start, min(start + step, count))))


def _estimate(source: Source, out: Output, options: Mapping[str, Any], sample: Indexes) -> float:
    """Bytes per input: what each adds to the first, since a file's overhead does not repeat."""
    kept = {name: options[name] for name in ("format", "compression", "memory") if name in options}
    sizes = []
    for inputs in (sample[:1], sample):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)
                with RecordWriter(
                    out, source.schema, on_error="skip", dry_run=True, if_exists="overwrite", **kept
                ) as dry:
                    source.write(dry, [inputs])
        except RecstreamError:  # the run itself will say what is wrong
            return 0
        sizes.append(dry.stats.bytes_written)
    return (sizes[1] - sizes[0]) / (len(sample) - 1)
