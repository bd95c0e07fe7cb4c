"""The groups of options that commands share.

Each option has the name of the Python argument that it fills. One that is None was not given,
which leaves its default to the library.
"""

import functools
import inspect
import json
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from recstream._cli.failures import reporting_failures
from recstream._cli.help import NO_URL
from recstream._formats import DEFAULT, FORMATS
from recstream._formats.base import READERS
from recstream._formats.resolving import titles
from recstream._io.access import Access


def _pair(between: str, form: str) -> Callable[[str], tuple[int, int]]:
    def parse(text: str) -> tuple[int, int]:
        match = re.fullmatch(f" *([0-9]{{1,9}}){between}([0-9]{{1,9}}) *", text)
        if match is None:
            raise typer.BadParameter(f"{text!r} is not {form}")
        return int(match[1]), int(match[2])

    return parse


_size = _pair("[xX]", "HEIGHTxWIDTH, such as 224x224")
_part = _pair(" */ *", "I/N, such as 0/8 for the first of eight")


def _bytes(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"not JSON: {error}") from error
    except RecursionError:
        raise typer.BadParameter("it is nested too deep; flatten it") from None
    if not isinstance(value, dict):
        raise typer.BadParameter('expected a JSON object, such as {"version": 2}')
    return value


def option(metavar: str, help: str, *flags: str, panel: str | None = None, **settings: Any) -> Any:
    """An empty `metavar` keeps Typer from showing a type beside a flag."""
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel=panel, **settings)


def existing(path: Path | None) -> Path | None:
    """A mistyped name is bad usage. A path that leads into an archive is left to the converter."""
    if path and not os.path.exists(path) and not any(map(os.path.isfile, path.parents)):
        is_a_url = re.match(r"\w\w+:[/\\]", str(path))  # which may hold a password
        raise typer.BadParameter(NO_URL if is_a_url else f"{str(path)!r} does not exist.")
    return path


file_option = functools.partial(option, "FILE", callback=existing, dir_okay=False)
folder_option = functools.partial(option, "DIR", callback=existing)
size_option = functools.partial(option, "HxW", parser=_size)

# The panels of the help.
_classes = functools.partial(option, panel="Classes and order")
_splits = functools.partial(option, panel="Splits")
_image = functools.partial(option, panel="Images")
_writer = functools.partial(option, panel="Output")
_running = functools.partial(option, panel="Running")
_storage_options = functools.partial(
    option, "JSON", "fsspec's options for a URL, such as its endpoint.", parser=_json_object
)
_class_file = functools.partial(_classes, "FILE", callback=existing)

_COMPRESSIONS = dict.fromkeys(name for each in FORMATS.values() for name in each.compressions)
_GREY = titles(lambda format: format.conventions.image_mode == "L")
_ALWAYS_RAW = titles(lambda format: not format.holds("bytes"))
_RAW_IF_SIZED = titles(lambda format: format.holds("bytes") and format.traits.stacks_pixels)


@dataclass(frozen=True)
class ListingOptions:
    labels: Annotated[
        Path | None,
        _class_file("Class names, one a line, or a label map. Gives every split the same ids."),
    ] = None
    label_start: Annotated[int | None, _classes("N", "The first class's id.", min=0)] = None
    ground_truth: Annotated[
        Path | None,
        _class_file(
            "For a flat folder: a class per line in sorted file order, 'FILE CLASS' lines, or "
            "ImageNet's devkit."
        ),
    ] = None


@dataclass(frozen=True)
class ClassOptions:
    keep_classes: Annotated[
        list[str] | None, _classes("A,B", "Write only the boxes or records of these classes.")
    ] = None
    drop_classes: Annotated[
        list[str] | None, _classes("A,B", "Leave out the boxes or records of these classes.")
    ] = None
    rename_class: Annotated[
        list[str] | None, _classes("OLD=NEW", "Classes that get one name are merged.")
    ] = None


@dataclass(frozen=True)
class RunOptions:
    seed: Annotated[int | None, _classes("N", "Chooses the shuffle. Default: 0.")] = None
    shuffle: Annotated[bool, _classes("", "Mix the inputs, or keep them in sorted order.")] = True
    dry_run: Annotated[
        bool,
        _running(
            "", "Read and check everything, say what it would take, and write nothing.", "--dry-run"
        ),
    ] = False
    tfds: Annotated[
        bool,
        _writer("", "Add the files that TensorFlow Datasets needs. OUT names the split.", "--tfds"),
    ] = False
    part: Annotated[
        Any, _running("I/N", "Write share I, from 0, of N. Then run `merge`.", parser=_part)
    ] = None


@dataclass(frozen=True)
class SplitOptions:
    splits: Annotated[
        list[str] | None,
        _splits(
            "NAME=SHARE,...", "A dataset for each, as in train=0.9,val=0.1. OUT needs {split}."
        ),
    ] = None
    stratify: Annotated[
        bool, _splits("", "Give the splits each class in those shares.", "--stratify")
    ] = False
    group_by: Annotated[
        str | None, _splits("COLUMN", "Keep all inputs with one value of it in one split.")
    ] = None
    group_pattern: Annotated[
        str | None, _splits("REGEX", "The same for one match in the file's name.")
    ] = None


@dataclass(frozen=True)
class ImageOptions:
    size: Annotated[Any, _image("HxW", "Stretch to this height and width.", parser=_size)] = None
    max_side: Annotated[
        int | None, _image("N", "Shrink larger images to this, keeping the aspect.", min=1)
    ] = None
    mode: Annotated[
        str | None,
        _image("RGB|RGBA|L", f"Convert to these channels. L is grey, {_GREY}'s default."),
    ] = None
    image_format: Annotated[
        str | None,
        _image(
            "auto|jpeg|png|raw",
            "auto keeps JPEG and stores all else as PNG. Default: auto, but raw for "
            f"{_ALWAYS_RAW}, and for {_RAW_IF_SIZED} with --size.",
        ),
    ] = None
    quality: Annotated[
        int | None, _image("N", "For JPEGs that must be encoded. Default: 95.", min=1, max=100)
    ] = None
    exif: Annotated[str | None, _image("apply|ignore", "apply turns photos upright.")] = None
    check: Annotated[
        str | None, _image("decode|header", "decode (default) proves that each image decodes.")
    ] = None


@dataclass(frozen=True)
class WriterOptions:
    format: Annotated[
        str | None, _writer("|".join(FORMATS), f"Default: from OUT's suffix, else {DEFAULT.name}.")
    ] = None
    compression: Annotated[
        str | None, _writer("|".join(_COMPRESSIONS), "Default: from OUT's suffix, else none.")
    ] = None
    shard_size: Annotated[Any, _writer("SIZE", "Bytes per shard, as in 256MB.", parser=_bytes)] = (
        None
    )
    shard_records: Annotated[int | None, _writer("N", "Records per shard.", min=1)] = None
    shards: Annotated[int | None, _writer("N", "This many even shards.", min=1)] = None
    index: Annotated[bool, _writer("", "Also write DALI index files.", "--index")] = False
    for_readers: Annotated[
        list[str] | None,
        _writer("A,B", f"Add the index or card of these loaders: {', '.join(READERS)}.", "--for"),
    ] = None
    metadata: Annotated[
        Any, _writer("JSON", "An object to keep in the manifest.", parser=_json_object)
    ] = None
    if_exists: Annotated[
        str | None,
        _writer(
            "WHAT",
            "If OUT exists: error (default), overwrite, resume a conversion that stopped, or "
            "append the inputs that it lacks.",
        ),
    ] = None
    append_id: Annotated[
        str | None, _writer("NAME", "Names the addition. If it has finished, nothing is written.")
    ] = None
    checkpoint_seconds: Annotated[
        float | None,
        _running("N", "How often to make the open file's progress durable. Default: 30.", min=0),
    ] = None
    on_error: Annotated[
        str | None, _running("raise|skip", "Stop at a bad input (default), or log it and go on.")
    ] = None
    max_errors: Annotated[int | None, _running("N", "The most inputs to skip.", min=0)] = None
    memory: Annotated[
        Any,
        _running(
            "SIZE", "The most for the writer to hold, from 8MB. Default: 256MB.", parser=_bytes
        ),
    ] = None
    workers: Annotated[
        int | None, _running("N", "Encoder threads. Default: one per CPU.", min=1)
    ] = None
    spool_dir: Annotated[
        Path | None,
        _writer("DIR", "For a URL or a bucket mount: a local folder for temporary files."),
    ] = None
    storage_options: Annotated[Any, _storage_options(panel="Running")] = None
    progress: Annotated[bool, _running("", "Show progress on stderr.")] = True


Json = Annotated[bool, option("", "Print one JSON object instead.", "--json")]
Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH",
        help="The path that the writer was given, a folder, files, or a glob.",
    ),
]
Out = Annotated[
    str,
    typer.Argument(
        metavar="OUT",
        help="A file (data/train.tfrecord, data/train.h5), a prefix (data/train), or a URL.",
    ),
]


def parameters_of(group: type, without: Collection[str] = ()) -> list[inspect.Parameter]:
    return [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(group).parameters.items()
        if name not in without
    ]


def with_parameters(
    command: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    """A function in which Typer sees those. It passes on to `command` the ones that are given."""

    def run(**values: Any) -> None:
        command(**{name: value for name, value in values.items() if value is not None})

    return _showing(run, parameters)


def with_storage_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same command, with that option in force for all of the library that it calls."""

    def run(storage_options: object = None, **values: Any) -> None:
        with reporting_failures(values.get("as_json", False)):
            access = Access.of(storage_options)
        with access.in_force():
            command(**values)

    added = inspect.Parameter(
        "storage_options",
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[Any, _storage_options()],
    )
    own = inspect.signature(command, eval_str=True).parameters.values()
    run.__doc__ = command.__doc__
    return _showing(run, [*own, added])


def _showing(run: Callable[..., None], parameters: list[inspect.Parameter]) -> Callable[..., None]:
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
