"""Whether a conversion's output will fit its disk."""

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
    """Raises only if every one of several samples says that `count` inputs clearly do not fit."""
    if source.count is None or (room := out.free_space()) is None:
        return
    if request.writer.if_exists == "resume":
        if request.writer.part or is_complete(out):  # what a part has staged does not show
            return
        with contextlib.suppress(FileNotFoundError):
            room += sum(dataset.size for dataset in info(out))
    if request.writer.appends and os.path.isdir(out.beside(OwnNames(out.name).staging)):
        return  # nor does what an addition has
    if base and not base.is_sharded:  # which is extended through a copy
        room = max(0, room - sum(file.size for file in base.with_role(DATA)))
    scratch = source.scratch_size(request.shuffled, count)
    needs = [f"{decimal(scratch)} for a temporary copy of the source"] if scratch else []
    if scratch <= room:  # else even a sample may not fit
        estimates = []
        for sample in _samples(source, source.count):
            copies = 2 if source.is_one_pass and request.shuffled else 1  # with the shuffle's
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
    """Of two inputs or more, as they are quickest to read."""
    wanted = None if source.wanted is None else np.flatnonzero(source.wanted)
    count = count if wanted is None else len(wanted)
    order = Order(count, 0, wanted)
    step = max(2, min(source.sample_size, count // _SAMPLES))
    in_order = source.files.in_order if source.files else np.asarray
    # The others cost a pass each, so they only confirm this.
    if count > 1 and (source.streamed or source.is_one_pass):
        first = np.arange(count if source.is_one_pass else step)
        yield in_order(Order(count, None, wanted).at(first))[:step]
    for start in range(0, min(_SAMPLES * step, count - 1), step):
        yield in_order(np.sort(order.at(np.arange(start, min(start + step, count)))))


def _estimate(source: Source, request: Request, out: Output, sample: Indexes) -> float:
    """Bytes per input: what each adds to the first, since a file's overhead does not repeat."""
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
        except RecstreamError:  # the run itself will say what is wrong
            return 0
        sizes.append(dry.stats.bytes_written)
    return (sizes[1] - sizes[0]) / (len(sample) - 1)
