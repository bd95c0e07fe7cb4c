"""A folder of images, to a dataset for classification."""

from __future__ import annotations

import operator
import os
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recstream.convert._classes import Classes, Labels
from recstream.convert._errors import counted
from recstream.convert._image_records import (
    GIVE_A_SIZE,
    image_field,
    is_another_size,
    naming_the_size_option,
    records,
    schema,
)
from recstream.convert._layout import Layout, read_layout
from recstream.convert._listing import fingerprint, order
from recstream.convert._output import format_of, open_writer, rejected, rejects_file
from recstream.convert._report import ClassCount, Report
from recstream.convert._scan import Scan
from recstream.errors import _UsageError


def images(
    src: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    labels: Labels | None = None,
    label_start: int | None = None,
    ground_truth: str | os.PathLike[str] | None = None,
    shuffle: bool = True,
    seed: int = 0,
    image_format: Literal["auto", "jpeg", "png", "raw"] | None = None,
    quality: int = 95,
    mode: str | None = None,
    size: tuple[int, int] | None = None,
    max_side: int | None = None,
    exif: Literal["apply", "ignore"] = "apply",
    check: Literal["decode", "header"] = "decode",
    **writer_options: Any,
) -> Report:
    """Writes the images under `src`, a folder per class or a flat folder, as the dataset `out`.

    `labels` fixes the classes and their ids: a list, a `{name: id}` dict, or a file with a name
    on each line or a label map. Without it they are the folders' names in order, 2 before 10.
    Lists are numbered from `label_start`, or 0. A flat folder has no labels unless
    `ground_truth` names a file with a line for each image.

    TFRecord gets the keys of TensorFlow's `build_image_data.py`. IDX and HDF5 get the fields
    `images` and `labels`. Images are raw and grey in IDX. In HDF5 they stay encoded, unless
    `size` is given: then they are raw and RGB.

    `image_format` to `check` are the options of `Image`. The others are those of `RecordWriter`,
    except that TFRecord is sharded at 256 MB if `out` has no suffix and there is no shard option.

    The result has `folder`, `pattern`, `files`, `stats`, `classes`, `nested`, `ignored` and
    `rejects_file`. A source with no images, or with a doubtful layout, raises a `ValueError`.
    """
    if label_start is not None and not 0 <= operator.index(label_start) < 2**32:
        raise _UsageError(f"label_start must be from 0 to {2**32 - 1:,}, not {label_start}")
    format = format_of(out, writer_options)
    image = image_field(
        format,
        image_format,
        mode,
        quality=quality,
        size=size,
        max_side=max_side,
        exif=exif,
        check=check,
    )
    order_seed = operator.index(seed) if shuffle else None
    classes = None if labels is None else Classes.given(labels, label_start)
    scan = Scan(Path(os.path.expanduser(src)).absolute())
    truth = None if ground_truth is None else Path(ground_truth)
    layout = read_layout(scan, Path(os.path.expanduser(out)), classes, label_start, truth)
    inputs = order(len(layout.images), order_seed) + layout.images.start

    fields = schema(format, image, layout)
    listing = {
        "converter": "images",
        "sha256": fingerprint(scan.names, layout.labels),
        "seed": order_seed,
    }
    with (
        naming_the_size_option(),
        open_writer(out, fields, len(inputs), listing, writer_options) as writer,
    ):
        rest = inputs[writer.fast_forward() :]  # the listing's fingerprint vouches for those
        writer.write_many(records(format, scan, layout, map(int, rest)))

    stats = writer.stats
    folder = Path(writer.files[0]).parent
    rejects = rejects_file(folder / Path(out).name)
    if stats.rejected:
        inputs = np.delete(inputs, np.fromiter((at for at, _ in rejected(rejects)), np.intp))
        if misfits := sum(is_another_size(reason) for _, reason in rejected(rejects)):
            warnings.warn(
                f"skipped {counted(misfits, 'sound image')} of another size than the first; "
                f"{GIVE_A_SIZE}",
                RuntimeWarning,
                stacklevel=2,
            )
    return Report(
        folder=str(folder),
        pattern=writer.pattern,
        files=list(writer.files),
        stats=stats,
        classes=_class_counts(layout, inputs),
        nested=sum(child.nested for child in scan.folders),
        ignored=dict(sorted(scan.ignored.items())),
        rejects_file=str(rejects) if stats.rejected else None,
    )


def _class_counts(layout: Layout, written: NDArray[np.intp]) -> list[ClassCount]:
    if layout.classes is None or layout.labels is None:
        return []
    counts = Counter(map(int, layout.labels[written]))
    by_id = sorted(layout.classes.ids.items(), key=operator.itemgetter(1))
    return [ClassCount(name, id_, counts[id_]) for name, id_ in by_id]
