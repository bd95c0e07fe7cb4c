"""The `bench` command. The package's other modules are imported only when it runs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from recstream._cli.choosing import Choice, Fields, Group, choice_of
from recstream._cli.failures import reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json, Progress, option
from recstream._writer.progress import meter
from recstream.errors import UsageError

if TYPE_CHECKING:
    from recstream._cli.bench.schedule import Announce

EXAMPLES = examples(
    "recstream bench /mnt/data",
    "recstream bench --seconds 10 --json",
    "recstream bench data/train --read",
)


def bench(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH",
            help="A folder on the file system to measure, by default the current folder. With "
            "--read, the dataset to read.",
            show_default=False,
        ),
    ] = ".",
    read: Annotated[
        bool, option("", "Measure how fast the dataset at PATH reads, and write nothing.", "--read")
    ] = False,
    fields: Fields = None,
    group: Group = None,
    seconds: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Measure for about N seconds. Default: 30.",
            show_default=False,
            min=1,
            max=3600,
        ),
    ] = 30,
    progress: Progress = True,
    as_json: Json = False,
) -> None:
    """Measure how fast recstream writes to a file system or reads a dataset.

    The command writes generated data to a temporary folder in PATH, and reports the bottleneck.

    With --read, it times sequential, random and decoded reads of the dataset at PATH.
    """
    with reporting_failures(as_json):
        if not read and (fields or group is not None):
            raise UsageError("--fields and --group choose what to read; add --read")
        with meter(1, progress) as update:

            def announce(title: str, done: float) -> None:
                update(done, f"{done:.0%} measured; next: {title}")

            if read:
                show = _reads(path, choice_of(fields, group), seconds, announce, as_json)
            else:
                show = _writes(path, seconds, announce, as_json)
    show()


def _writes(folder: str, seconds: int, announce: Announce, as_json: bool) -> Callable[[], None]:
    from recstream._cli.bench import display, schedule

    results = schedule.measure_all(folder, seconds, announce)
    return partial(display.show_json if as_json else display.show, results)


def _reads(
    path: str, choice: Choice, seconds: int, announce: Announce, as_json: bool
) -> Callable[[], None]:
    from recstream._cli.bench.reads import display, schedule

    results = schedule.measure_all(path, choice, seconds, announce)
    return partial(display.show_json if as_json else display.show, results)
