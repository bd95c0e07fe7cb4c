"""Checks whether a conversion's output will fit on its disk."""

from __future__ import annotations

import contextlib
import errno
import os
import warnings
from collections.abc import Iterator

import numpy as np
from rich.filesize import decimal

from recstream import RecstreamError, info, is_complete
from recstream._commit.manifest import DATA, Manifest
from recstream._io.names import OwnNames
from recstream._writer.options import Options
from recstream._writer.record_writer import open_writer
from recstream._writer.terms import Terms
from recstream.convert._engine.order import Indexes, Order
from recstream.convert._engine.output import Output
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Source

_SAMPLES = 4
_MARGIN = 0.8


def require_room(
    source: Source, request: Request, out: Output, count: int, base: Manifest | None
) -> None:
    """Raises `OSError` only if every one of several samples shows that `count` inputs won't fit."""
    if source.count is None or (room := out.free_space()) is None:
        return
    if request.writer.if_exists == "resume":
        if request.writer.part or is_complete(out):  # the size of a part's staged files is unknown
            return
        with contextlib.suppress(FileNotFoundError):
            room += sum(dataset.size for dataset in info(out))
    if request.writer.appends and os.path.isdir(out.beside(OwnNames(out.name).staging)):
        return  # the size of an append's staged files is unknown too
    if base and not base.is_sharded:  # appending to a single file makes a copy of it
        room = max(0, room - sum(file.size for file in base.with_role(DATA)))
    scratch = source.scratch_size(request.shuffled, count)
    needs = [f"{decimal(scratch)} for a temporary copy of the source"] if scratch else []
    if scratch <= room:  # otherwise even a sample may not fit
        estimates = []
        for sample in _samples(source, source.count):
            # The shuffle's spool file is the second copy.
            copies = 2 if source.is_one_pass and request.shuffled else 1
            estimates.append(_estimate(source, request, out, sample) * count * copies)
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


def _samples(source: Source, count: int) -> Iterator[Indexes]:
    """Yields samples of at least two inputs, each in the quickest order to read."""
    wanted = None if source.wanted is None else np.flatnonzero(source.wanted)
    count = count if wanted is None else len(wanted)
    order = Order(count, 0, wanted)
    step = max(2, min(source.sample_size, count // _SAMPLES))
    in_order = source.files.in_order if source.files else np.asarray
    # Each random sample costs a pass over such a source, so the first inputs are tried first.
    if count > 1 and (source.streamed or source.is_one_pass):
        first = np.arange(count if source.is_one_pass else step)
        yield in_order(Order(count, None, wanted).at(first))[:step]
    for start in range(0, min(_SAMPLES * step, count - 1), step):
        yield in_order(np.sort(order.at(np.arange(start, min(start + step, count)))))


def _estimate(source: Source, request: Request, out: Output, sample: Indexes) -> float:
    """Estimates the bytes per input. It subtracts a one-input file, to exclude the overhead."""
    asked = request.writer
    sizes = []
    options = Options(
        format=asked.format,
        compression=asked.compression,
        memory=asked.memory,
        on_error="skip",
        dry_run=True,
        if_exists="overwrite",
    )
    for inputs in (sample[:1], sample):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)
                with open_writer(out, source.schema, options, Terms()) as dry:
                    source.write(dry, [inputs])
        except RecstreamError:  # the real run will report the error
            return 0
        sizes.append(dry.stats.bytes_written)
    return (sizes[1] - sizes[0]) / (len(sample) - 1)
