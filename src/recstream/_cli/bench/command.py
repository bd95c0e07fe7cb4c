"""The command. Its other modules load only when it runs."""

from __future__ import annotations

from typing import Annotated

import typer

from recstream._cli.failures import reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json
from recstream._writer.progress import meter

EXAMPLES = examples("recstream bench /mnt/data", "recstream bench --seconds 10 --json")


def bench(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="A folder on the file system to measure.")
    ] = ".",
    seconds: Annotated[
        int, typer.Option(metavar="N", help="About how long to measure.", min=1, max=3600)
    ] = 30,
    progress: Annotated[bool, typer.Option(metavar="", help="Show progress on stderr.")] = True,
    as_json: Json = False,
) -> None:
    """Measure a file system and the writer on it, and say what limits it and what to change.

    It writes generated data in a temporary folder in DIR, and removes that.
    """
    with reporting_failures(as_json):
        from recstream._cli.bench import display, schedule

        with meter(1, progress) as update:
            results = schedule.measure_all(
                folder,
                seconds,
                lambda title, done: update(done, f"{done:.0%} measured; next: {title}"),
            )
    (display.show_json if as_json else display.show)(results)
