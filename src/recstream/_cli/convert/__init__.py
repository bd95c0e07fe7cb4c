"""`recstream convert`: a command for each function of `recstream.convert`."""

import typer

from recstream._cli.convert import arrays, coco, dataset, imagenet, images, table, voc
from recstream._cli.help import Command, Group, examples

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    help="Turn a dataset that you have into records.",
    epilog=examples(
        "recstream convert images photos data/train",
        "recstream convert voc VOC2012 data/train --split train --dry-run",
    ),
)
for module in (images, imagenet, voc, coco, table, arrays, dataset):
    app.command(module.__name__.rpartition(".")[2], cls=Command, epilog=module.EXAMPLES)(
        module.command
    )
