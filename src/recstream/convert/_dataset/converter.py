"""Copies a dataset to another format, compression, sharding or order."""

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
    """Copies a dataset to another format, compression, sharding or order.

    The copy keeps the source's schema, metadata and attachments. Its format, compression and
    sharding come from `out` and the options, never from the source.

        convert.dataset("old/train", "new/train", shards=64, seed=0)

    Args:
        src: Any path, glob, URL or list of those that `rs.open` accepts.
        out: The path of the new dataset, as for `RecordWriter`. It must not be the source.
        seed: An integer with which to shuffle the records. By default, their order is kept.
        labels: New ids for the classes, as the path of a label file, a list of names, or a
            `{name: id}` dict. By default, classes keep their ids, even if they are renamed.
        label_start: The id of the first name, if `labels` lists names. The default is 0 for an
            `rs.Label` and 1 for `rs.Boxes`. It requires `labels`.
        drop: The fields to leave out, as a list of names or a comma-separated string. It can also
            name the extra values of boxes, such as `image/object/view`, `image/object/mask` and
            `image/object/keypoint`. By default, nothing is dropped.
        fields: The only fields to read and copy, in the same forms as `drop`. If you name boxes or
            a mask, also name their image. By default, all fields are copied.
        group: The group of an HDF5 file to copy, as for `rs.open`. The default is None.
        **options: The options that converters share, which `recstream.convert` describes. The
            image options are not accepted.

    Returns:
        A `Report`. With `splits`, a dict with a `Report` for each split.

    Raises:
        SchemaError: The new format cannot store a field. The message names the field.
        CorruptDataError: The source is damaged. `on_error="skip"` does not skip damage.
        UsageError: An argument is invalid, or `out` is the source.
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
    keeps_payloads = stored.takes_payloads and request.format.takes_payloads
    if keeps_payloads and not (dropped or chosen or relabels):
        source: Copy = PayloadCopy(opened, rs.open(paths, parse=False), request)
    else:
        source = ParsedCopy(opened, stored, request, dropped, group, classes)
        if stored.holds_extras:  # the extras are not copied, so the report lists them
            described = rs.info(paths, fields=chosen, group=group)
            source.notes += dict.fromkeys(note for found in described for note in found.notes)
    with doubting_a_resume() if source.is_sampled else nullcontext():
        return run(source, request)
