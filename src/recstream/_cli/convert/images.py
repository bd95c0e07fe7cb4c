"""`recstream convert images`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from recstream import convert
from recstream._cli.convert.running import run
from recstream._cli.help import examples
from recstream._cli.options import (
    ImageOptions,
    Json,
    ListingOptions,
    Out,
    RunOptions,
    WriterOptions,
    source_folder,
    with_groups,
)

EXAMPLES = examples(
    "recstream convert images photos data/train",
    "recstream convert images photos data/val --on-error skip --if-exists resume",
    "recstream convert images photos data/train.h5 --size 224x224",
    "recstream convert images digits data/train --format idx --size 28x28",
)


@with_groups(ListingOptions, RunOptions, ImageOptions, WriterOptions)
def command(
    src: Annotated[
        Path, source_folder("A folder with a folder per class, or a flat folder of images.")
    ],
    out: Out,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert a folder of images for classification. Labels count from 0.

    TFRecord is sharded at 256MB if OUT has no suffix and no shard option is given.
    """
    run(convert.images, src, out, as_json, **options)
