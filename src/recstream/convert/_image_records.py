"""What the record of a classified image holds, in each format."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from recstream import Image, Label, RecordError
from recstream.convert._layout import Layout
from recstream.convert._scan import Scan
from recstream.errors import _UsageError

# The reference script's constant: what a trainer decodes into. `image/channels` has the truth
# about the stored image.
_COLORSPACE = b"RGB"
_LARGEST_IDX_LABEL = 255
# Where the image field's refusal of a second shape turns to the schema, which a converter's
# user never sees.
_DECLARE_A_SIZE = ", but this format needs one shape; declare"
GIVE_A_SIZE = "stretch them all to one with size=HxW"


def image_field(format: str, image_format: str | None, mode: str | None, **options: Any) -> Image:
    """The field for `format`, with the converter's defaults for what is None."""
    if image_format not in (None, "auto", "jpeg", "png", "raw"):
        raise _UsageError(
            f'image_format must be "auto", "jpeg", "png" or "raw", not {image_format!r}'
        )
    if format == "idx":
        if image_format in ("jpeg", "png"):
            raise _UsageError(
                f'IDX holds only raw pixels; drop image_format="{image_format}" or use '
                'format="hdf5"'
            )
        return Image("raw", mode=mode or "L", **options)
    if format == "hdf5":
        image_format = image_format or ("raw" if options["size"] else "auto")
        # Without a mode, whichever image the shuffle put first would decide the channels.
        return Image(
            image_format, mode=mode or ("RGB" if image_format == "raw" else None), **options
        )
    return Image(image_format or "auto", mode=mode, describe=True, **options)


def schema(format: str, image: Image, layout: Layout) -> dict[str, Any]:
    ids = layout.classes.ids if layout.classes else None
    label = None if ids is None else Label(ids)
    if ids and format == "idx":
        first, last = min(ids.values()), max(ids.values())
        if first < 0 or last > _LARGEST_IDX_LABEL:
            raise _UsageError(
                f"an IDX label is one byte, 0 to {_LARGEST_IDX_LABEL}, but the {len(ids):,} "
                f'classes have the ids {first} to {last}; use format="hdf5" or format="tfrecord"'
            )
    if format != "tfrecord":
        return {"images": image} | ({"labels": label} if label else {})
    fields = {"image/encoded": image, "image/colorspace": "bytes", "image/filename": "bytes"}
    return fields | ({"image/class/label": label, "image/class/text": "bytes"} if label else {})


def records(
    format: str, scan: Scan, layout: Layout, inputs: Iterable[int]
) -> Iterator[dict[str, Any]]:
    root = os.path.join(scan.root, "")
    ids = layout.classes.ids if layout.classes else {}
    texts = {id_: name.encode("utf-8", "surrogateescape") for name, id_ in ids.items()}
    for index in inputs:
        name = scan.names[index]
        path = root + os.fsdecode(name)
        label = None if layout.labels is None else int(layout.labels[index])
        if format != "tfrecord":
            yield {"images": path} if label is None else {"images": path, "labels": label}
            continue
        record: dict[str, Any] = {
            "image/encoded": path,
            "image/colorspace": _COLORSPACE,
            "image/filename": name.rpartition(b"/")[2],
        }
        if label is not None:
            record["image/class/label"] = label
            record["image/class/text"] = texts[label]
        yield record


def is_another_size(reason: str) -> bool:
    """Whether a sound image was refused only because the first one had another size."""
    return _DECLARE_A_SIZE in reason


@contextmanager
def naming_the_size_option() -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        if is_another_size(error.reason):
            reason = f"{error.reason.partition(_DECLARE_A_SIZE)[0]}; {GIVE_A_SIZE}"
            error.args = (str(error).replace(error.reason, reason),)
            error.reason = reason
        raise
