"""`recstream convert coco`."""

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
    folder_option,
    source_file,
    with_groups,
)

EXAMPLES = examples(
    "recstream convert coco instances_val2017.json data/val --images val2017",
    "recstream convert coco export.json data/train --images img --labels ids.txt",
)


@with_groups(ListingOptions, RunOptions, ImageOptions, WriterOptions, without=["ground_truth"])
def command(
    src: Annotated[Path, source_file("An instances JSON file.")],
    out: Out,
    images: Annotated[Path, folder_option("The folder of the images it names.")],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert COCO's boxes for detection. Classes keep their category ids.

    It also writes label_map.pbtxt. Masks and keypoints are not written.
    """
    run(convert.coco, src, out, as_json, images=images, **options)
