"""The tree of commands."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence

import typer

from recstream._cli import convert

app = typer.Typer(
    help="Write machine-learning datasets record by record, in fixed memory.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(convert.app, name="convert")


def main(args: Sequence[str] | None = None) -> None:
    """Runs the command line and exits."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not fail a run that has finished.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(args, prog_name="recstream")
