"""`recstream convert table`."""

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
    "recstream convert table boxes.csv data/train --images photos",
    "recstream convert table measurements.jsonl data/train.h5",
)


@with_groups(ListingOptions, RunOptions, ImageOptions, WriterOptions, without=["ground_truth"])
def command(
    src: Annotated[Path, source_file("A CSV or JSON Lines file.")],
    out: Out,
    images: Annotated[Path | None, folder_option("The folder of the images it names.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert a table: of boxes, of files and labels, or of any columns.

    For detection: filename, class, xmin, ymin, xmax, ymax, or a file and Turi Create annotations.
    For classification: only a file and a label. Any other table gets a key for each column.
    """
    run(convert.table, src, out, as_json, images=images, **options)
