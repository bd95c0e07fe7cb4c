"""Whether a conversion's output will fit its disk."""

from __future__ import annotations

import contextlib
import errno
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from rich.filesize import decimal

from recstream import RecordWriter, RecstreamError, info, is_complete
from recstream.convert._running.order import Indexes, Order
from recstream.convert._running.source import Source

_SAMPLES = 4
_MARGIN = 0.8


def free_space(out: Path) -> int:
    return shutil.disk_usage(_nearest_folder(out)).free


def scratch_file(out: Path) -> IO[bytes]:
    """A file on the output's disk. It has no name, so not even a kill leaves it behind."""
    return tempfile.TemporaryFile(prefix="_recstream.", dir=_nearest_folder(out))


def require_room(source: Source, out: Path, options: Mapping[str, Any], shuffled: bool) -> None:
    """Raises only if every one of several samples says that there is clearly too little."""
    room = free_space(out)
    if str(options.get("if_exists")).lower() == "resume":
        if is_complete(out):
            return
        with contextlib.suppress(FileNotFoundError):
            room += sum(dataset.size for dataset in info(out))
    scratch = source.scratch_size(shuffled)
    needs = [f"{decimal(scratch)} for a temporary copy of the source"] if scratch else []
    if scratch <= room:  # else even a sample may not fit
        estimates = []
        for sample in _samples(source):
            estimates.append(_estimate(source, out, options, sample))
            if _MARGIN * estimates[-1] + scratch <= room:
                return
        if not estimates:
            return
        needs.insert(0, f"about {decimal(round(min(estimates)))}")
    raise OSError(
        errno.ENOSPC,
        f"The output needs {' and '.join(needs)}, and there is room for {decimal(room)}, so "
        "nothing was written. Free some space, or write elsewhere",
        str(out.parent),
    )


def _nearest_folder(out: Path) -> Path:
    return next(folder for folder in out.parents if folder.is_dir())


def _samples(source: Source) -> Iterator[Indexes]:
    """Of two inputs or more, ascending."""
    count, order = source.count, Order(source.count, seed=0)
    step = max(2, min(source.sample_size, count // _SAMPLES))
    if source.streamed and count > 1:  # the others cost a pass each, so they only confirm this
        yield np.arange(step)
    for start in range(0, min(_SAMPLES * step, count - 1), step):
        yield np.sort(order.at(np.arange(start, min(start + step, count))))


def _estimate(source: Source, out: Path, options: Mapping[str, Any], sample: Indexes) -> float:
    """From what each input adds to the first, since a file's own overhead does not repeat."""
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
    return (sizes[1] - sizes[0]) / (len(sample) - 1) * source.count
