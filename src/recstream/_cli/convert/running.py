"""Builds a command from a converter function, and runs it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import typer

from recstream._cli import help
from recstream._cli.convert.summary import show
from recstream._cli.failures import FAILED, reporting_failures, reporting_warnings
from recstream._cli.options import (
    ClassOptions,
    ImageOptions,
    Json,
    ListingOptions,
    Out,
    RunOptions,
    SplitOptions,
    WriterOptions,
    parameters_of,
    with_parameters,
)

app = typer.Typer(
    cls=help.Group,
    no_args_is_help=True,
    help="Convert an existing dataset to records.",
    epilog=help.examples(
        "recstream convert images photos data/train",
        "recstream convert voc VOC2012 data/train --split train --dry-run",
    ),
)


def add(
    converter: Callable[..., Any],
    *paragraphs: str,
    examples: list[str],
    has_images: bool = True,
    **own: Any,
) -> None:
    """Registers a command for `converter`, with `paragraphs` as its help.

    `own` holds the annotations of the arguments that are in no shared group of options. The
    converter's signature decides which `ListingOptions` the command gets. A converter that has
    `labels` also gets `ClassOptions`. A `seed` in `own` replaces the shared `seed` and `shuffle`.
    """
    name, takes = converter.__name__, inspect.signature(converter).parameters
    parameters = [
        takes[key].replace(kind=inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
        for key, annotation in {"src": own.pop("src"), "out": Out, **own}.items()
    ]
    parameters.append(
        inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json)
    )
    parameters += (shared for shared in parameters_of(ListingOptions) if shared.name in takes)
    parameters += parameters_of(ClassOptions) if "labels" in takes else []
    parameters += parameters_of(RunOptions, without=("seed", "shuffle") if "seed" in own else ())
    parameters += parameters_of(SplitOptions)
    parameters += parameters_of(ImageOptions) if has_images else []
    parameters += parameters_of(WriterOptions)
    epilog = help.examples(*(f"recstream convert {name} {example}" for example in examples))
    register = app.command(name, cls=help.Command, help="\n\n".join(paragraphs), epilog=epilog)
    register(with_parameters(partial(_run, converter), parameters))


def _run(converter: Callable[..., Any], src: Any, out: str, as_json: bool, **given: Any) -> None:
    # Repeating a flag is the same as joining its values with commas.
    options = {k: ",".join(v) if isinstance(v, list) else v for k, v in given.items() if v != []}
    with reporting_failures(as_json), reporting_warnings() as warnings:
        outcome = converter(src, out, **options)
    if not show(outcome, warnings, as_json):
        raise typer.Exit(FAILED)
