"""`recstream convert dataset`."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from recstream import convert
from recstream._cli.convert.running import run
from recstream._cli.help import examples
from recstream._cli.options import Json, Out, RunOptions, WriterOptions, with_groups

EXAMPLES = examples(
    "recstream convert dataset data/train data/train.h5",
    "recstream convert dataset old.tfrecord.gz new/train --shards 64 --seed 0",
)


@with_groups(RunOptions, WriterOptions, without=("seed", "shuffle"))
def command(
    src: Annotated[
        list[str],
        typer.Argument(
            metavar="SRC", help="TFRecord, IDX or HDF5: a dataset's path, files, or a glob."
        ),
    ],
    out: Out,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="Shuffle. That may take a temporary copy beside OUT."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,NAME", help="Leave these fields out."),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Copy a dataset to another format, compression or sharding, or shuffle it.

    Those come from OUT and the options, never from the source.
    """
    dropped = ",".join(drop) if drop else ()
    run(convert.dataset, src, out, as_json, seed=seed, drop=dropped, **options)
