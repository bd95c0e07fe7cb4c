"""The groups of options that commands share.

Each option has the name of the Python argument that it fills. One that is None was not given,
which leaves its default to the library.
"""

import functools
import inspect
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)
    if match is None:
        raise typer.BadParameter(f"{text!r} is not HEIGHTxWIDTH, such as 224x224")
    return int(match[1]), int(match[2])


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r" *([0-9]{1,9}) */ *([0-9]{1,9}) *", text)
    if match is None:
        raise typer.BadParameter(f"{text!r} is not I/N, such as 0/8 for the first of eight")
    return int(match[1]), int(match[2])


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


def _option(panel: str | None, metavar: str, help: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel=panel, **settings)


def file_option(help: str, panel: str | None = None) -> Any:
    return _option(panel, "FILE", help, exists=True, dir_okay=False)


def folder_option(help: str) -> Any:
    return _option(None, "DIR", help, exists=True, file_okay=False)


def source_file(help: str) -> Any:
    return typer.Argument(metavar="SRC", help=help, exists=True, dir_okay=False)


def source_folder(help: str) -> Any:
    return typer.Argument(metavar="SRC", help=help, exists=True, file_okay=False)


# The panels of the help. An empty metavar keeps Typer from showing a type beside a flag.
_CLASSES = "Classes and order"
_classes = functools.partial(_option, _CLASSES)
_image = functools.partial(_option, "Images")
_writer = functools.partial(_option, "Output")
_running = functools.partial(_option, "Running")


@dataclass(frozen=True)
class ListingOptions:
    labels: Annotated[
        Path | None,
        file_option(
            "Class names, one a line, or a label map. Gives every split the same ids.", _CLASSES
        ),
    ] = None
    label_start: Annotated[int | None, _classes("N", "The first class's id.", min=0)] = None
    ground_truth: Annotated[
        Path | None,
        file_option(
            "For a flat folder: a class per line in sorted file order, or 'FILE CLASS' lines.",
            _CLASSES,
        ),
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
class ImageOptions:
    size: Annotated[Any, _image("HxW", "Stretch to this height and width.", parser=_size)] = None
    max_side: Annotated[
        int | None, _image("N", "Shrink larger images to this, keeping the aspect.", min=1)
    ] = None
    mode: Annotated[
        str | None, _image("RGB|RGBA|L", "Convert to these channels. L is grey, IDX's default.")
    ] = None
    image_format: Annotated[
        str | None,
        _image(
            "auto|jpeg|png|raw",
            "auto keeps JPEG and stores all else as PNG. Default: auto, but raw for IDX, "
            "and for HDF5 with --size.",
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
        str | None, _writer("tfrecord|idx|hdf5", "Default: from OUT's suffix, else tfrecord.")
    ] = None
    compression: Annotated[
        str | None, _writer("gzip|zlib", "Default: from OUT's suffix, else none.")
    ] = None
    shard_size: Annotated[Any, _writer("SIZE", "Bytes per shard, as in 256MB.", parser=_bytes)] = (
        None
    )
    shard_records: Annotated[int | None, _writer("N", "Records per shard.", min=1)] = None
    shards: Annotated[int | None, _writer("N", "This many even shards.", min=1)] = None
    index: Annotated[bool, _writer("", "Also write DALI index files.", "--index")] = False
    metadata: Annotated[
        Any, _writer("JSON", "An object to keep in the manifest.", parser=_json_object)
    ] = None
    if_exists: Annotated[
        str | None,
        _writer(
            "WHAT",
            "If OUT exists: error (default), overwrite, or resume a conversion that stopped.",
        ),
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
        Path | None, _writer("DIR", "For a URL or a bucket mount: a local folder for one shard.")
    ] = None
    progress: Annotated[bool, _running("", "Show progress on stderr.")] = True


Json = Annotated[bool, typer.Option("--json", metavar="", help="Print one JSON object instead.")]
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


def with_groups(
    *groups: type, without: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds the options of `groups` to a command, whose `**options` receives those given."""
    shared = {
        name: parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for group in groups
        for name, parameter in inspect.signature(group).parameters.items()
        if name not in without
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            command(**{k: v for k, v in values.items() if v is not None or k not in shared})

        *own, _ = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [*own, *shared.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
