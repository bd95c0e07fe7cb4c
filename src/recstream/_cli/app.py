"""The tree of commands."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from recstream import __version__, _platform
from recstream._cli import bench, convert, head, info, merge, preview, salvage, verify
from recstream._cli.failures import FAILED
from recstream._cli.help import Command, Group, examples
from recstream._cli.options import with_storage_options
from recstream._cli.terminal import say

app = typer.Typer(
    cls=Group,
    help="Write machine-learning datasets record by record, in fixed memory, and check them.",
    epilog=examples("recstream convert images photos data/train", "recstream verify data/train"),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(convert.app, name="convert")
for _name, _module in (
    ("info", info),
    ("head", head),
    ("preview", preview),
    ("verify", verify),
    ("salvage", salvage),
    ("merge", merge),
    ("bench", bench),
):
    app.command(_name, cls=Command, help=getattr(_module, "HELP", None), epilog=_module.EXAMPLES)(
        with_storage_options(getattr(_module, _name))
    )


def _show_version(asked: bool) -> None:
    if asked:
        say("", f"recstream {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            metavar="",
            help="Show the version and exit.",
            callback=_show_version,
            is_eager=True,
        ),
    ] = False,
) -> None:
    """Declares the options that come before a command. Their callbacks do the work."""


def main(args: Sequence[str] | None = None) -> None:
    """Runs the command line and exits."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not fail a run that has finished.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(args, prog_name="recstream")
    except OSError as error:  # commands report their own I/O errors, so this came from printing
        if error.errno not in _platform.CLOSED_PIPE:
            problem = f"cannot print the result: {error.strerror}"
            say("Error: ", problem, style="bold red", stderr=True)
        os.dup2(_platform.open(os.devnull, os.O_WRONLY), 1)  # Python flushes again at exit
        sys.exit(FAILED)
