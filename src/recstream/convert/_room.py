"""Whether a conversion's output will fit its disk."""

from __future__ import annotations

import contextlib
import errno
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from recstream import RecordWriter, RecstreamError, info
from recstream.convert._order import Order
from recstream.convert._source import Source

_SAMPLES = 4
_MARGIN = 0.8


def free_space(out: Path) -> int:
    return shutil.disk_usage(next(folder for folder in out.parents if folder.is_dir())).free


def require_room(source: Source, out: Path, options: Mapping[str, Any]) -> None:
    """Raises only if every one of several samples says that there is clearly too little."""
    room = free_space(out)
    if str(options.get("if_exists")).lower() == "resume":
        with contextlib.suppress(FileNotFoundError):
            room += sum(dataset.size for dataset in info(out))
    step = max(2, min(source.sample_size, source.count // _SAMPLES))
    estimates = []
    for start in range(0, min(_SAMPLES * step, source.count - 1), step):
        estimates.append(_estimate(source, out, options, range(start, start + step)))
        if _MARGIN * estimates[-1] <= room:
            return
    if estimates:
        raise OSError(
            errno.ENOSPC,
            f"The output needs about {decimal(round(min(estimates)))}, and there is room for "
            f"{decimal(room)}, so nothing was written. Free some space, or write elsewhere",
            str(out.parent),
        )


def _estimate(source: Source, out: Path, options: Mapping[str, Any], sample: range) -> float:
    """From what each input adds to the first, since a file's own overhead does not repeat."""
    kept = {name: options[name] for name in ("format", "compression", "memory") if name in options}
    order, sizes = Order(source.count, seed=0), []
    sample = range(sample.start, min(sample.stop, source.count))
    for stop in (sample.start + 1, sample.stop):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)
                with RecordWriter(out, source.schema, on_error="skip", dry_run=True, **kept) as dry:
                    source.write(dry, order.chunks(sample.start, stop))
        except RecstreamError:  # the run itself will say what is wrong
            return 0
        sizes.append(dry.stats.bytes_written)
    return (sizes[1] - sizes[0]) / (len(sample) - 1) * source.count
