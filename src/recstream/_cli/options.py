"""The groups of options that commands share.

Each option has the name of the Python argument that it fills. An option whose value is None was not
given, so the library's default applies.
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
    """Declares an option. An empty `metavar` stops Typer from showing a type next to a flag."""
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel=panel, **settings)


def existing(path: Path | None) -> Path | None:
    """Reports a missing path as a usage error. The converter checks paths inside an archive."""
    if path and not os.path.exists(path) and not any(map(os.path.isfile, path.parents)):
        # Never print a URL, which may hold a password.
        is_a_url = re.match(r"\w\w+:[/\\]", str(path))
        raise typer.BadParameter(NO_URL if is_a_url else f"{str(path)!r} does not exist.")
    return path


file_option = functools.partial(option, "FILE", callback=existing, dir_okay=False)
folder_option = functools.partial(option, "DIR", callback=existing)
size_option = functools.partial(option, "HxW", parser=_size)

# One helper for each panel of the help.
_classes = functools.partial(option, panel="Classes and order")
_splits = functools.partial(option, panel="Splits")
_image = functools.partial(option, panel="Images")
_writer = functools.partial(option, panel="Output")
_running = functools.partial(option, panel="Running")
_storage_options = functools.partial(
    option,
    "JSON",
    "A JSON object of fsspec options for URLs, such as an endpoint or credentials.",
    parser=_json_object,
)
_progress = functools.partial(
    option, "", "Show progress on stderr (the default), or hide it.", show_default=False
)
_class_file = functools.partial(_classes, "FILE", callback=existing)

_COMPRESSIONS = dict.fromkeys(name for each in FORMATS.values() for name in each.compressions)
_USUAL_CODECS = "".join(
    f", but {each.default_compression} for {each.title}"
    for each in FORMATS.values()
    if each.default_compression
)
_SHARDED = titles(lambda format: format.conventions.shard_size)
_GREY = titles(lambda format: format.conventions.image_mode == "L")
_ALWAYS_RAW = titles(lambda format: format.holds("uint8", (28, 28)) and not format.holds("bytes"))
_RAW_IF_SIZED = titles(lambda format: format.holds("bytes") and format.traits.stacks_pixels)


@dataclass(frozen=True)
class ListingOptions:
    labels: Annotated[
        Path | None,
        _class_file(
            "A file with one class name per line, or a label map. Use the same file for every "
            "split to get the same ids. Default: the classes in the source."
        ),
    ] = None
    label_start: Annotated[
        int | None,
        _classes(
            "N",
            "The id of the first class. Default: 1 for detection and ImageNet, otherwise 0.",
            min=0,
        ),
    ] = None
    ground_truth: Annotated[
        Path | None,
        _class_file(
            "The labels for a folder without class subfolders: one class per line in sorted file "
            "order, 'FILE CLASS' lines or, for imagenet only, the devkit."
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
        list[str] | None,
        _classes(
            "OLD=NEW",
            "Rename a class. Classes that end up with the same name are merged. You can repeat "
            "this option.",
        ),
    ] = None


@dataclass(frozen=True)
class RunOptions:
    seed: Annotated[
        int | None, _classes("N", "The seed for shuffling and for --splits. Default: 0.")
    ] = None
    shuffle: Annotated[
        bool,
        _classes(
            "",
            "Shuffle the inputs (the default), or keep the source's order.",
            show_default=False,
        ),
    ] = True
    dry_run: Annotated[
        bool,
        _running(
            "",
            "Read and check all inputs and report the output size, but write nothing.",
            "--dry-run",
        ),
    ] = False
    tfds: Annotated[
        bool,
        _writer(
            "",
            "Also write the files that TensorFlow Datasets needs. OUT's name becomes the split's "
            "name.",
            "--tfds",
        ),
    ] = False
    part: Annotated[
        Any,
        _running(
            "I/N",
            "Write only part I of N, counting from 0. Run `recstream merge` when all parts are "
            "done.",
            parser=_part,
        ),
    ] = None


@dataclass(frozen=True)
class SplitOptions:
    splits: Annotated[
        list[str] | None,
        _splits(
            "NAME=SHARE,...",
            "Divide the inputs among several datasets, as in train=0.9,val=0.1. OUT must contain "
            "{split}.",
        ),
    ] = None
    stratify: Annotated[
        bool,
        _splits("", "With --splits, divide every class in the given proportions.", "--stratify"),
    ] = False
    group_by: Annotated[
        str | None,
        _splits(
            "COLUMN",
            "With --splits, keep inputs that have the same value in this column in the same split.",
        ),
    ] = None
    group_pattern: Annotated[
        str | None,
        _splits(
            "REGEX",
            "With --splits, keep inputs in the same split if this pattern matches the same text "
            "in their file names.",
        ),
    ] = None


@dataclass(frozen=True)
class ImageOptions:
    size: Annotated[
        Any,
        _image(
            "HxW",
            "Stretch every image to this height and width. Default: keep each image's size.",
            parser=_size,
        ),
    ] = None
    max_side: Annotated[
        int | None,
        _image(
            "N",
            "Shrink images whose longer side is over N pixels, keeping the aspect ratio. Default: "
            "no limit.",
            min=1,
        ),
    ] = None
    mode: Annotated[
        str | None,
        _image(
            "RGB|RGBA|L",
            "Convert images to these channels. L is grey. Default: keep each image's channels, "
            f"but L for {_GREY}, and RGB for raw pixels in {_RAW_IF_SIZED}.",
        ),
    ] = None
    image_format: Annotated[
        str | None,
        _image(
            "auto|jpeg|png|raw",
            "How to store images. auto keeps JPEGs and stores everything else as PNG. Default: "
            f"auto, but raw for {_ALWAYS_RAW}, and for {_RAW_IF_SIZED} with --size.",
        ),
    ] = None
    quality: Annotated[
        int | None,
        _image(
            "N", "The JPEG quality for images that have to be encoded. Default: 95.", min=1, max=100
        ),
    ] = None
    exif: Annotated[
        str | None,
        _image(
            "apply|ignore",
            "Turn photos upright by their EXIF orientation, or ignore it. Default: apply, but "
            "ignore for imagenet. With boxes or masks, except in yolo and imagenet, a photo that "
            "could have been annotated either way needs this option.",
        ),
    ] = None
    check: Annotated[
        str | None,
        _image(
            "decode|header",
            "Check that each image decodes, or read only its header. Default: decode.",
        ),
    ] = None


@dataclass(frozen=True)
class WriterOptions:
    format: Annotated[
        str | None,
        _writer(
            "NAME",
            f"The output format: {', '.join(FORMATS)}. Default: from OUT's file extension, "
            f"otherwise {DEFAULT.name}.",
        ),
    ] = None
    compression: Annotated[
        str | None,
        _writer(
            "|".join(_COMPRESSIONS),
            "The compression codec. Default: from OUT's file extension, otherwise none"
            f"{_USUAL_CODECS}.",
        ),
    ] = None
    shard_size: Annotated[
        Any,
        _writer(
            "SIZE",
            "The maximum size of a shard before compression. Default: no limit, but converters use "
            f"256MB for {_SHARDED} if OUT is a prefix.",
            parser=_bytes,
        ),
    ] = None
    shard_records: Annotated[
        int | None, _writer("N", "The maximum number of records in a shard.", min=1)
    ] = None
    shards: Annotated[
        int | None, _writer("N", "Divide the records evenly among N shards.", min=1)
    ] = None
    index: Annotated[
        bool, _writer("", "Also write a DALI index file for each shard.", "--index")
    ] = False
    for_readers: Annotated[
        list[str] | None,
        _writer(
            "A,B",
            "Also write the index or dataset card that these loaders need. Choose from "
            f"{', '.join(READERS)}. Default: huggingface for Parquet, otherwise none.",
            "--for",
        ),
    ] = None
    metadata: Annotated[
        Any, _writer("JSON", "A JSON object to store in the manifest.", parser=_json_object)
    ] = None
    if_exists: Annotated[
        str | None,
        _writer(
            "ACTION",
            "What to do if OUT exists: error, overwrite, resume (continue a stopped conversion) "
            "or append (add the inputs that are new). Default: error.",
        ),
    ] = None
    append_id: Annotated[
        str | None,
        _writer(
            "NAME",
            "A name for this append. If an append with this name has already finished, nothing is "
            "written.",
        ),
    ] = None
    checkpoint_seconds: Annotated[
        float | None,
        _running("N", "Save a checkpoint for resuming every N seconds. Default: 30.", min=0),
    ] = None
    on_error: Annotated[
        str | None,
        _running(
            "raise|skip",
            "Stop at a bad input, or skip it and list it in the rejects file. Default: raise.",
        ),
    ] = None
    max_errors: Annotated[
        int | None,
        _running("N", "Fail if more than N inputs are skipped. Default: no limit.", min=0),
    ] = None
    memory: Annotated[
        Any,
        _running(
            "SIZE", "Memory limit for the writer, at least 8MB. Default: 256MB.", parser=_bytes
        ),
    ] = None
    workers: Annotated[
        int | None, _running("N", "The number of encoder threads. Default: one per CPU.", min=1)
    ] = None
    spool_dir: Annotated[
        Path | None,
        _writer(
            "DIR", "A local folder for temporary files, for when OUT is a URL or on a bucket mount."
        ),
    ] = None
    storage_options: Annotated[Any, _storage_options(panel="Running")] = None
    progress: Annotated[bool, _progress(panel="Running")] = True


Json = Annotated[bool, option("", "Print the result as one JSON object.", "--json")]
Progress = Annotated[bool, _progress()]
Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH",
        help="The dataset: the path that it was written to, a folder, its files, or a glob.",
    ),
]
Out = Annotated[
    str,
    typer.Argument(
        metavar="OUT",
        help="Where to write: a file (data/train.h5), a prefix (data/train), or a URL.",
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
    """Wraps `command` so that Typer sees `parameters`. Values that are None are not passed on."""

    def run(**values: Any) -> None:
        command(**{name: value for name, value in values.items() if value is not None})

    return _showing(run, parameters)


def with_storage_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--storage-options` to a command. It applies to every library call in the command."""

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
