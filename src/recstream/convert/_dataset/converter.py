"""A dataset, to another format, compression, sharding or order."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING

import recstream as rs
from recstream._fields.specs import columns_of
from recstream._formats.choice import names_in
from recstream._io.access import takes_storage_options
from recstream._message import spelled
from recstream._reader.dataset import flat, format_of
from recstream._reader.opening import open_surveyed
from recstream.convert._classes.ids import Labels
from recstream.convert._dataset.copies import Copy, ParsedCopy, PayloadCopy
from recstream.convert._engine import Request, run
from recstream.convert._engine.neighbours import refuse_to_replace
from recstream.convert._files.digests import doubting_a_resume
from recstream.convert._files.paths import PathLike, one_or_more
from recstream.convert._report import Reports
from recstream.errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import UnseededWithClasses


@takes_storage_options
def dataset(
    src: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    seed: int | None = None,
    labels: Labels | None = None,
    label_start: int | None = None,
    drop: str | Iterable[str] = (),
    fields: str | Iterable[str] | None = None,
    group: str | None = None,
    **options: Unpack[UnseededWithClasses],
) -> Reports:
    """Copies what `rs.open` reads at `src` to `out`, with its schema, metadata and attachments.

    The format, compression and sharding are those of `out` and `options`, never the source's.
    The order stays unless there is a `seed`. A field that the new format cannot hold is refused
    by name. `drop` leaves fields out: it is a list of names, or text with commas between them.
    `fields`, in either form, names the only ones to read. It and `group` are as for `rs.open`.

    Classes that are kept or renamed keep their ids, unless `labels` gives each name another.
    A list is numbered from `label_start`, or from 0 for a label and 1 for boxes.

    `options` are those that converters share; see `help(recstream.convert)`.
    """
    given = {"shuffle": seed is not None, "seed": seed, **options}
    request, paths = (
        Request.parse("dataset", out, given, takes_images=False, has_classes=True),
        one_or_more(src),
    )
    chosen = None if fields is None else names_in(fields)
    opened = flat(open_surveyed(paths, chosen, group))
    for each in request.outs:
        refuse_to_replace(opened.files, each)
    stored = format_of(opened)
    dropped = names_in(drop)
    if labels is None and label_start is not None:
        raise UsageError(
            spelled("{label_start} needs {labels=FILE}, since a dataset has its own ids")
        )
    has_boxes = any(column.labels and column.shape for column in columns_of(opened.schema))
    relabels = labels is not None or bool(request.edit)
    classes = request.classes(labels, label_start, int(has_boxes)) if relabels else None
    if stored is request.format and stored.takes_payloads and not (dropped or chosen or relabels):
        source: Copy = PayloadCopy(opened, rs.open(paths, parse=False), request)
    else:
        source = ParsedCopy(opened, stored, request, dropped, group, classes)
        if stored.holds_extras:  # which are not copied
            described = rs.info(paths, fields=chosen, group=group)
            source.notes += dict.fromkeys(note for found in described for note in found.notes)
    with doubting_a_resume() if source.is_sampled else nullcontext():
        return run(source, request)
