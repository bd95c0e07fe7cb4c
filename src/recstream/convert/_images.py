"""A folder of images, to the classification layout of TensorFlow's `build_image_data.py`."""

from __future__ import annotations

import operator
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recstream import Image, Label
from recstream.convert._classes import Classes, Labels
from recstream.convert._layout import Layout, read_layout
from recstream.convert._listing import fingerprint, order
from recstream.convert._output import open_writer, rejected_positions, rejects_file
from recstream.convert._report import ClassCount, Report
from recstream.convert._scan import Scan
from recstream.errors import _UsageError

# The reference script's constant: what a trainer decodes into. `image/channels` has the truth
# about the stored image.
_COLORSPACE = b"RGB"


def images(
    src: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    labels: Labels | None = None,
    label_start: int | None = None,
    ground_truth: str | os.PathLike[str] | None = None,
    shuffle: bool = True,
    seed: int = 0,
    image_format: Literal["auto", "jpeg", "png"] = "auto",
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

    `image_format` to `check` are the options of `Image`. The others are those of `RecordWriter`,
    except that an `out` with no suffix and no shard option is sharded at 256 MB.

    The result has `folder`, `pattern`, `files`, `stats`, `classes`, `nested`, `ignored` and
    `rejects_file`. A source with no images, or with a doubtful layout, raises a `ValueError`.
    """
    if image_format not in ("auto", "jpeg", "png"):
        raise _UsageError(f'image_format must be "auto", "jpeg" or "png", not {image_format!r}')
    if label_start is not None and not 0 <= operator.index(label_start) < 2**32:
        raise _UsageError(f"label_start must be from 0 to {2**32 - 1:,}, not {label_start}")
    image = Image(
        image_format,
        quality=quality,
        mode=mode,
        size=size,
        max_side=max_side,
        exif=exif,
        check=check,
        describe=True,
    )
    order_seed = operator.index(seed) if shuffle else None
    classes = None if labels is None else Classes.given(labels, label_start)
    scan = Scan(Path(os.path.expanduser(src)).absolute())
    truth = None if ground_truth is None else Path(ground_truth)
    layout = read_layout(scan, Path(os.path.expanduser(out)), classes, label_start, truth)
    inputs = order(len(layout.images), order_seed) + layout.images.start

    schema = {"image/encoded": image, "image/colorspace": "bytes", "image/filename": "bytes"}
    if layout.classes is not None:
        schema |= {"image/class/label": Label(layout.classes.ids), "image/class/text": "bytes"}
    listing = {
        "converter": "images",
        "sha256": fingerprint(scan.names, layout.labels),
        "seed": order_seed,
    }
    with open_writer(out, schema, len(inputs), listing, writer_options) as writer:
        writer.write_many(_records(scan, layout, map(int, inputs)))

    stats = writer.stats
    folder = Path(writer.files[0]).parent
    rejects = rejects_file(folder / Path(out).name)
    if stats.rejected:
        inputs = np.delete(inputs, np.fromiter(rejected_positions(rejects), np.intp))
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


def _records(scan: Scan, layout: Layout, inputs: Iterable[int]) -> Iterator[dict[str, Any]]:
    root = os.path.join(scan.root, "")
    ids = layout.classes.ids if layout.classes else {}
    texts = {id_: name.encode("utf-8", "surrogateescape") for name, id_ in ids.items()}
    for index in inputs:
        name = scan.names[index]
        record: dict[str, Any] = {
            "image/encoded": root + os.fsdecode(name),
            "image/colorspace": _COLORSPACE,
            "image/filename": name.rpartition(b"/")[2],
        }
        if layout.labels is not None:
            label = int(layout.labels[index])
            record["image/class/label"] = label
            record["image/class/text"] = texts[label]
        yield record


def _class_counts(layout: Layout, written: NDArray[np.intp]) -> list[ClassCount]:
    if layout.classes is None or layout.labels is None:
        return []
    records = Counter(map(int, layout.labels[written]))
    by_id = sorted(layout.classes.ids.items(), key=operator.itemgetter(1))
    return [ClassCount(name, id_, records[id_]) for name, id_ in by_id]
