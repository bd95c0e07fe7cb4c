"""`recstream convert`: a command for each function of `recstream.convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from recstream import convert
from recstream._cli.failures import reporting_failures, reporting_warnings
from recstream._cli.help import Command, Group, examples
from recstream._cli.options import (
    ImageOptions,
    Json,
    ListingOptions,
    Out,
    WriterOptions,
    with_groups,
)
from recstream._cli.summary import show_report

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    help="Turn a dataset that you have into records.",
    epilog=examples("recstream convert images photos data/train"),
)


@app.command(
    cls=Command,
    epilog=examples(
        "recstream convert images photos data/train",
        "recstream convert images photos data/train.h5 --size 224x224",
        "recstream convert images digits data/train --format idx --size 28x28",
    ),
)
@with_groups(ListingOptions, ImageOptions, WriterOptions)
def images(
    src: Annotated[
        Path,
        typer.Argument(
            metavar="SRC",
            exists=True,
            file_okay=False,
            help="A folder with a folder per class, or a flat folder of images.",
        ),
    ],
    out: Out,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert a folder of images for classification. Labels count from 0.

    TFRecord is sharded at 256MB if OUT has no suffix and no shard option is given.
    """
    with reporting_failures(as_json), reporting_warnings() as warnings:
        report = convert.images(src, out, **options)
    show_report(report, warnings, as_json)
