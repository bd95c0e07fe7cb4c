"""`recstream convert voc`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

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
    folder_option,
    source_folder,
    with_groups,
)

EXAMPLES = examples(
    "recstream convert voc VOCdevkit/VOC2012 data/train --split train",
    "recstream convert voc xml data/train --images photos --labels classes.txt",
)


@with_groups(ListingOptions, RunOptions, ImageOptions, WriterOptions, without=["ground_truth"])
def command(
    src: Annotated[
        Path,
        source_folder("A VOC root, with Annotations and JPEGImages, or a folder of XML files."),
    ],
    out: Out,
    images: Annotated[
        Path | None,
        folder_option("Where the images are. Default: JPEGImages, or beside the XML files."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Only the images in ImageSets/Main/NAME.txt, or in the file NAME."
        ),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert Pascal VOC XML and its images for detection. Labels count from 1.

    Writes the Object Detection API's keys and label_map.pbtxt, and reports each repaired box.
    """
    run(convert.voc, src, out, as_json, images=images, split=split, **options)
