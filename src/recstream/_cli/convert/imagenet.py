"""`recstream convert imagenet`."""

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
    file_option,
    folder_option,
    source_folder,
    with_groups,
)

EXAMPLES = examples(
    "recstream convert imagenet train data/train --words words.txt --boxes bbox",
    "recstream convert imagenet val data/validation --ground-truth val.txt",
)


@with_groups(ListingOptions, RunOptions, ImageOptions, WriterOptions)
def command(
    src: Annotated[
        Path,
        source_folder("A folder with a folder per synset, or a flat folder with --ground-truth."),
    ],
    out: Out,
    words: Annotated[
        Path | None, file_option("A synset and its words on each line, for image/class/text.")
    ] = None,
    boxes: Annotated[
        Path | None, folder_option("XML files with boxes, each named after its image.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert ImageNet as build_imagenet_data.py does. Labels count from 1.

    Here the defaults are --image-format jpeg and --exif ignore.

    An OUT named train gets 1,024 shards and validation 128, if there are that many images.
    """
    run(convert.imagenet, src, out, as_json, words=words, boxes=boxes, **options)
