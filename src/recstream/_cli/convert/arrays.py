"""`recstream convert arrays`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from recstream import convert
from recstream._cli.convert.running import run
from recstream._cli.help import examples
from recstream._cli.options import Json, Out, RunOptions, WriterOptions, with_groups

EXAMPLES = examples(
    "recstream convert arrays features.npy labels.npy data/train.h5",
    "recstream convert arrays mnist.npz data/train --keys x=x_train,y=y_train",
)


@with_groups(RunOptions, WriterOptions)
def command(
    src: Annotated[
        list[Path],
        typer.Argument(
            metavar="SRC", exists=True, help=".npy files, a folder of them, or an .npz."
        ),
    ],
    out: Out,
    keys: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,KEY=NAME", help="Write only these arrays, and rename those with a KEY."
        ),
    ] = None,
    as_bytes: Annotated[
        bool,
        typer.Option(
            "--as-bytes",
            metavar="",
            help="In TFRecord, store each row as one bytes value: smaller and faster for pixels.",
        ),
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert NumPy arrays of one length: a record per row, and a key per array.

    Shuffling a compressed or Fortran-order array takes a temporary copy of it beside OUT.
    """
    picked = ",".join(keys) if keys else None
    run(convert.arrays, src, out, as_json, keys=picked, as_bytes=as_bytes, **options)
