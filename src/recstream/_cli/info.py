"""`recstream info`."""

from __future__ import annotations

import dataclasses
from enum import Enum
from typing import Annotated, Any

import typer
from rich.filesize import decimal

import recstream as rs
from recstream._cli import snippets
from recstream._cli.brevity import brief_declaration, brief_json
from recstream._cli.choosing import Choice, Fields, Group, choice_of
from recstream._cli.failures import FAILED, reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json, Paths
from recstream._cli.spelling import respell_all, respell_problem
from recstream._cli.terminal import say, say_code, say_json, say_sections
from recstream._fields.groups import unnested
from recstream._fields.specs import columns_of
from recstream._formats.base import Format
from recstream._layout import aligned, capped
from recstream._message import Whole
from recstream._reader.info import describe
from recstream._reader.locate import locate
from recstream._wording import counted

EXAMPLES = examples("recstream info data", "recstream info data/train --snippet torch > read.py")

_MOST_FIELDS = 100
_MOST_PROBLEMS = 5


class Framework(str, Enum):
    TF = "tf"
    TORCH = "torch"


def info(
    paths: Paths,
    snippet: Annotated[
        Framework | None,
        typer.Option(
            metavar="tf|torch",
            help="Print a TensorFlow or PyTorch program that reads the dataset, instead of the "
            "description.",
        ),
    ] = None,
    fields: Fields = None,
    group: Group = None,
    as_json: Json = False,
) -> None:
    """Describe a dataset, or every dataset in a folder, without checking records.

    Exits with 1 if a file is missing, extra, unreadable or of the wrong size.
    """
    choice = choice_of(fields, group)
    if snippet is not None:
        _show_snippet(paths, choice, snippet, as_json)
        return
    with reporting_failures(as_json):
        sources = locate(paths, several=True, **choice)
        datasets = list(map(describe, sources))
    ok = all(dataset.state != "damaged" for dataset in datasets)
    if as_json:
        say_json(ok, datasets=list(map(_data, datasets)))
    else:
        for number, dataset in enumerate(datasets):
            if number:
                say("", "")
            say_sections(_sections(dataset, sources[number].format))
    if not ok:
        raise typer.Exit(FAILED)


def _show_snippet(paths: list[str], choice: Choice, framework: Framework, as_json: bool) -> None:
    write = snippets.for_tensorflow if framework is Framework.TF else snippets.for_torch
    with reporting_failures(as_json):
        code = write(snippets.subject_at(paths, **choice))
    if as_json:
        say_json(True, snippet=code)
    else:
        say_code(code)


def _data(dataset: rs.Info) -> dict[str, Any]:
    data = dataclasses.asdict(dataclasses.replace(dataset, schema=None, metadata=None))
    data["metadata"] = dataset.metadata  # `asdict` would copy it recursively
    if dataset.schema is not None:
        data["schema"] = {name: str(field) for name, field in _fields(dataset).items()}
    return data | {"classes": _classes(dataset)}


def _classes(dataset: rs.Info) -> dict[str, dict[str, int]]:
    return {column.key: column.labels for column in columns_of(_fields(dataset)) if column.labels}


def _fields(dataset: rs.Info) -> dict[str, Any]:
    """Returns the dataset's fields by their flat, stored keys."""
    return unnested(dataset.schema or {})


def _sections(dataset: rs.Info, format: Format | None) -> dict[str, list[str]]:
    # For a format that compresses inside its files, only the manifest records the codec.
    is_known = dataset.state == "complete" or (format and format.compresses_files)
    codec = dataset.compression or ("not compressed" if is_known else None)
    return {
        "Dataset": [Whole(dataset.path)],
        "State": [dataset.state],
        "Format": [", ".join(filter(None, [dataset.format, codec]))] if dataset.format else [],
        "Records": [_counts(dataset, format)],
        "Schema": _schema(dataset, format),
        "Metadata": [brief_json(dataset.metadata)] if dataset.metadata else [],
        "Problems": capped(list(map(respell_problem, dataset.problems)), _MOST_PROBLEMS),
        "Notes": capped(respell_all(dataset, dataset.notes)),
        "Glob": [Whole(dataset.pattern)] if dataset.pattern else [],
    }


def _counts(dataset: rs.Info, format: Format | None) -> str:
    shards = f"{counted(dataset.shards, 'shard')}, {decimal(dataset.size)}"
    if dataset.state in ("writing", "unfinished"):
        finished = f"{counted(dataset.shards, 'finished shard')}, {decimal(dataset.size)}"
        return f"{dataset.records or 0:,} so far, with {finished}"
    if dataset.records is None:
        is_too_long = dataset.format and format and not format.states_count
        return f"not counted, in {shards}" + "; `recstream verify` counts them" * bool(is_too_long)
    return f"{dataset.records:,} in {shards}"


def _schema(dataset: rs.Info, format: Format | None) -> list[str]:
    if not dataset.schema:
        are_payloads = format and format.takes_payloads and dataset.records
        return ["none: the records are plain bytes"] if are_payloads else []
    fields = _fields(dataset)
    lines = []
    for shown, (name, field) in zip(aligned(list(fields)), fields.items(), strict=True):
        text = brief_declaration(str(field))
        names = next((each.labels for each in columns_of({name: field}) if each.labels), {})
        is_cut = bool(names) and repr(next(reversed(names))) not in text
        lines.append(f"{shown}  {text}" + (f" ({len(names):,} classes)" if is_cut else ""))
    return capped(lines, _MOST_FIELDS)
