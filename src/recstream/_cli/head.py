"""`recstream head`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import recstream as rs
from recstream._cli.choosing import Choice, Fields, Group, choice_of
from recstream._cli.failures import reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json, Paths
from recstream._cli.terminal import say, say_json
from recstream._cli.values import Preview, preview
from recstream._layout import aligned
from recstream._reader.dataset import columns_in, flat

EXAMPLES = examples("recstream head data/train", "recstream head data/train.h5 -n 10 --json")

_Shown = Preview | dict[str, Preview]  # a payload, or a record's values


def head(
    paths: Paths,
    count: Annotated[
        int,
        typer.Option(
            "-n",
            "--records",
            metavar="N",
            min=0,
            help="The number of records to show. Default: 3.",
            show_default=False,
        ),
    ] = 3,
    parse: Annotated[
        bool,
        typer.Option(
            metavar="",
            help="Parse TFRecord and ArrayRecord payloads (the default), or show them as bytes.",
            show_default=False,
        ),
    ] = True,
    fields: Fields = None,
    group: Group = None,
    as_json: Json = False,
) -> None:
    """Show the first records of a dataset, one value per line."""
    records = _previews(paths, choice_of(fields, group), count, parse, as_json)
    if as_json:
        say_json(True, records=list(map(_data, records)))
        return
    number = -1
    for number, record in enumerate(records):
        _show(number, record)
    if count and number < 0:
        say("", "The dataset has no records.")


def _previews(
    paths: list[str], choice: Choice, count: int, parse: bool, as_json: bool
) -> Iterator[_Shown]:
    """Yields the previews. As a generator, it does not report a print failure as a read failure."""
    with reporting_failures(as_json):
        dataset = flat(rs.open(paths, parse=parse, **choice))
        columns = columns_in(dataset)
        for _, record in zip(range(count), dataset, strict=False):
            if isinstance(record, dict):
                yield {key: preview(value, columns.get(key)) for key, value in record.items()}
            else:
                yield preview(record)


def _data(record: _Shown) -> Any:
    if isinstance(record, Preview):
        return record.data
    return {name: value.data for name, value in record.items()}


def _show(number: int, record: _Shown) -> None:
    if isinstance(record, Preview):
        say(f"Record {number}  ", record.text)
        return
    say(f"Record {number}", "")
    for name, value in zip(aligned(list(record)), record.values(), strict=True):
        say("", f"  {name}  {value.text}")
