"""What a converter is asked for, checked before its source is touched."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from recstream import Image
from recstream._formats.base import Format
from recstream._formats.resolving import resolve
from recstream._message import Option, spelled
from recstream._writer.options import SHARD_OPTIONS, Options, refuse_unknown
from recstream.convert._engine.explaining import use_a_format
from recstream.convert._engine.output import Output
from recstream.convert._files.paths import PathLike
from recstream.errors import SchemaError, UsageError


@dataclass(frozen=True)
class ImageOptions:
    """As `Image` takes them. Each is None unless the user gave it."""

    image_format: str | None = None
    mode: str | None = None
    quality: int | None = None
    size: tuple[int, int] | None = None
    max_side: int | None = None
    exif: str | None = None
    check: str | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def field(self, format: Format, describe: bool = False, encoded: str = "auto") -> Image:
        """With the defaults for `format`. `encoded` is the default for images that are not raw."""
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
        if stacks and kind == "raw":  # else the image that comes first would decide the channels
            mode = mode or format.conventions.image_mode or "RGB"
        others = {k: v for k, v in self.given().items() if k not in ("image_format", "mode")}
        return Image(kind, mode=mode, describe=describe, **others)


@dataclass(frozen=True)
class Request:
    converter: str
    out: Output
    format: Format
    compression: str | None
    writer: Options  # with no `total`, and with `shards` for all parts together
    image: ImageOptions
    takes_images: bool  # whether the converter has those options
    seed: int | None  # None keeps the source's order
    tfds: bool

    @classmethod
    def parse(
        cls, converter: str, out: PathLike, options: Mapping[str, Any], takes_images: bool = True
    ) -> Request:
        """`options` are the converter's `**options`."""
        of_writer = [option.name for option in fields(Options) if option.name != "total"]
        of_images = [option.name for option in fields(ImageOptions) if takes_images]
        known = [*of_writer, *of_images, "shuffle", "seed", "tfds"]
        refuse_unknown(f"convert.{converter}", options, known)
        if not options.get("metadata"):  # any empty value is none
            options = {**options, "metadata": None}
        if options.get("dry_run"):  # its job is to find every problem, not the first
            options = {**options, "on_error": "skip", "max_errors": None}
        writer = Options(**{name: options[name] for name in of_writer if name in options})
        if "listing" in (writer.metadata or {}):
            raise UsageError(
                spelled("{metadata} cannot have the key 'listing', which the converter fills in")
            )
        output = Output(out, writer.spool_dir)
        format, layout = resolve(output.name, writer.format, writer.compression, writer.index)
        image = ImageOptions(**{name: options.get(name) for name in of_images})
        if image.given():
            image.field(format)  # so that a mistake is refused before a long listing
        seed = operator.index(options.get("seed") or 0) if options.get("shuffle", True) else None
        tfds = bool(options.get("tfds"))
        return cls(
            converter, output, format, layout.compression, writer, image, takes_images, seed, tfds
        )

    @property
    def shuffled(self) -> bool:
        return self.seed is not None

    @property
    def shards_by_default(self) -> bool:
        """Whether the converter is to choose how the output is sharded."""
        chosen = self.out.suffix or any(getattr(self.writer, name) for name in SHARD_OPTIONS)
        return not chosen and self.format.conventions.shard_size is not None
