"""A converter's options, parsed and checked before the source is read."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from recstream import Image
from recstream._commit.adding import Adding
from recstream._commit.manifest import SHARD_OPTIONS
from recstream._fields.specs import columns_of, declaration
from recstream._formats.base import Format
from recstream._formats.resolving import stored_layout
from recstream._images.options import Check, Exif, ImageFormat, Mode
from recstream._io.names import OwnNames
from recstream._io.paths import folder_at, path_text
from recstream._message import Option, spelled
from recstream._writer.appending import find_base
from recstream._writer.caller import warner
from recstream._writer.options import Options, refuse_unknown
from recstream._writer.target import resolved
from recstream.convert._classes.ids import Classes, Labels
from recstream.convert._classes.names import OPTIONS as CLASS_OPTIONS
from recstream.convert._classes.names import Edit
from recstream.convert._engine.explaining import use_a_format
from recstream.convert._engine.output import Output
from recstream.convert._engine.splits import OPTIONS, PLACEHOLDER, Splitting
from recstream.convert._files.explorer import Explorer, Tree
from recstream.convert._files.paths import PathLike
from recstream.errors import SchemaError, UsageError

_CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class ImageOptions:
    """The options for `Image`. Each is None unless the user passed it."""

    image_format: ImageFormat | None = None
    mode: Mode | None = None
    quality: int | None = None
    size: tuple[int, int] | None = None
    max_side: int | None = None
    exif: Exif | None = None
    check: Check | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def field(self, format: Format, describe: bool = False, encoded: ImageFormat = "auto") -> Image:
        """Returns the field with `format`'s defaults. `encoded` is the default if it is not raw."""
        try:
            kind = None if self.image_format is None else Image(self.image_format).format
        except SchemaError:
            choices = f' must be "auto", "jpeg", "png" or "raw", not {self.image_format!r}'
            raise UsageError(Option("image_format") + choices) from None
        if not format.holds("bytes"):
            if kind in ("jpeg", "png"):
                cure = spelled("drop {image_format} or ") + use_a_format(lambda f: f.holds("bytes"))
                raise UsageError(f"{format.title} holds only raw pixels; " + cure)
            kind = "raw"
        stacks, mode = format.traits.stacks_pixels, self.mode
        kind = kind or ("raw" if stacks and self.size is not None else encoded)
        if stacks and kind == "raw":  # otherwise the first image would decide the channels
            mode = mode or format.conventions.image_mode or "RGB"
        others = {k: v for k, v in self.given().items() if k not in ("image_format", "mode")}
        return Image(kind, mode=mode, describe=describe, **others)


@dataclass(frozen=True)
class Request:
    converter: str
    outs: list[Output]  # one, or one for each split
    format: Format
    compression: str | None
    writer: Options  # has no `total`; its `shards` is the total for all parts
    image: ImageOptions
    takes_images: bool  # whether the converter accepts the image options
    seed: int | None  # None keeps the source's order
    tfds: bool
    splitting: Splitting | None
    bases: list[Adding]  # one for each output in an append, and otherwise empty
    edit: Edit
    explorer: Explorer
    # The user's choice of whether to skip bad inputs, and how many. A dry run itself skips all.
    tolerance: tuple[bool, int | None]

    @classmethod
    def parse(
        cls,
        converter: str,
        out: PathLike,
        options: Mapping[str, Any],
        takes_images: bool = True,
        has_classes: bool = False,
    ) -> Request:
        """`options` are the converter's `**options`."""
        of_writer = [
            option.name
            for option in fields(Options)
            if option.name not in ("total", "shuffle", "seed")
        ]
        of_images = [option.name for option in fields(ImageOptions) if takes_images]
        known = [*of_writer, *of_images, "shuffle", "seed", "tfds", *OPTIONS]
        known += CLASS_OPTIONS if has_classes else ()
        refuse_unknown(f"convert.{converter}", options, known)
        options = {"checkpoint_seconds": _CHECKPOINT_SECONDS, **options}
        if not options.get("metadata"):  # any empty value means no metadata
            options = {**options, "metadata": None}
        skips = Options(on_error=options.get("on_error", Options.on_error)).skip
        tolerance = skips, options.get("max_errors")
        if options.get("dry_run"):  # a dry run finds every problem, not just the first
            options = {**options, "on_error": "skip", "max_errors": None}
        writer = Options(**{name: options[name] for name in of_writer if name in options})
        if "listing" in (writer.metadata or {}):
            raise UsageError(
                spelled("{metadata} cannot have the key 'listing', which the converter fills in")
            )
        seed, text = operator.index(options.get("seed") or 0), path_text(out)
        splitting = Splitting.parse(options, text, seed)
        if splitting is None and PLACEHOLDER in text:
            warner()(
                f"{PLACEHOLDER} is used literally in the output's name; to write splits, pass "
                + Option("splits")
            )
        names = splitting.shares if splitting else [PLACEHOLDER]
        outs = [Output(text.replace(PLACEHOLDER, name), writer.spool_dir) for name in names]
        format, layout = resolved(folder_at(outs[0].folder), OwnNames(outs[0].name), writer)
        image = ImageOptions(**{name: options.get(name) for name in of_images})
        if image.given():
            image.field(format)  # reports a mistake before a long listing
        return cls(
            converter,
            outs,
            format,
            layout.compression,
            writer,
            image,
            takes_images,
            seed if options.get("shuffle", True) else None,
            bool(options.get("tfds")),
            splitting,
            [_base_at(each, writer) for each in outs if writer.appends],
            Edit.parse(options),
            Explorer(partial(outs[0].scratch_file, anywhere=True)),
            tolerance,
        )

    @property
    def out(self) -> Output:
        """The first output."""
        return self.outs[0]

    @property
    def extends(self) -> bool:
        """Whether the conversion appends to an existing dataset."""
        return any(adding.base for adding in self.bases)

    def has_records(self, split: int) -> bool:
        """Returns whether the split had any records before this run."""
        base = self.bases[split].base if self.bases else None
        return base is not None and base.counts.records > 0

    @property
    def stored_schema(self) -> dict[str, Any] | None:
        """The schema of the dataset that is being appended to, if any."""
        specs = (adding.base.settings.schema for adding in self.bases if adding.base)
        return next((declaration(spec) for spec in specs if spec), None)

    def classes(self, labels: Labels | None, start: int | None, usual: int = 0) -> Classes | None:
        """Calls `Classes.chosen`.

        In an append, classes default to the dataset's and cannot grow.
        """
        classes = Classes.chosen(labels, start, usual, self.edit, self.explorer.document)
        if ids := next(
            (each.labels for each in columns_of(self.stored_schema) if each.labels), None
        ):
            classes = classes or Classes(ids, "the dataset's classes", self.edit)
            classes.lacking = {}
        if classes:
            classes.is_given = True
        return classes

    def tree(self, folder: PathLike) -> Tree:
        """Returns the `Tree` for a folder of inputs that the user passed, or for an archive."""
        return self.explorer.tree(self.explorer.root(folder))

    @property
    def shuffled(self) -> bool:
        return self.seed is not None

    @property
    def shards_by_default(self) -> bool:
        """Whether the converter is to choose how the output is sharded."""
        chosen = self.out.suffix or any(getattr(self.writer, name) for name in SHARD_OPTIONS)
        return not chosen and self.format.conventions.shard_size is not None


def _base_at(out: Output, options: Options) -> Adding:
    """Finds the dataset to append to.

    An append without an `append_id` never counts as done, because the dataset's list of inputs
    already shows what is left to write.
    """
    adding = find_base(out.given, options)
    if adding.base:
        stored_layout(adding.base.settings, out.path)  # raises if a newer release wrote the layout
    return adding if options.append_id is not None else replace(adding, done=None)
