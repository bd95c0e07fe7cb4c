"""`recstream preview`."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

import recstream as rs
from recstream._cli.choosing import Fields, Group, choice_of
from recstream._cli.failures import reporting_failures
from recstream._cli.help import examples
from recstream._cli.options import Json, Paths, file_option
from recstream._cli.sheet.scene import scene_of
from recstream._cli.terminal import say_json, say_sections
from recstream._message import Whole
from recstream._reader.dataset import columns_in, flat
from recstream._wording import counted, printable
from recstream.errors import SourceError, UsageError

EXAMPLES = examples(
    "recstream preview data/train sheet.png",
    "recstream preview data/train.h5 sheet.png -n 64 --start 1000",
)
_LACKING = "some characters are drawn as escapes; use --font to name a font that has them"


def preview(
    paths: Paths,
    picture: Annotated[str, typer.Argument(metavar="OUT.png", help="The PNG file to write.")],
    count: Annotated[
        int,
        typer.Option(
            "-n",
            "--records",
            metavar="N",
            min=1,
            max=400,
            help="The number of records to draw, at most 400. Default: 16.",
            show_default=False,
        ),
    ] = 16,
    start: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="The index of the first record to draw. Default: 0.",
            show_default=False,
        ),
    ] = 0,
    font: Annotated[
        Path | None,
        file_option("A .ttf, .otf or .ttc font to try first, such as one for Chinese or Japanese."),
    ] = None,
    fields: Fields = None,
    group: Group = None,
    as_json: Json = False,
) -> None:
    """Draw stored records as a contact sheet, with their labels, boxes, masks and captions."""
    from recstream._cli.sheet.drawing import Fonts, sheet, tile  # Pillow is slow to import

    with reporting_failures(as_json):
        if "://" in picture:
            raise UsageError("the picture cannot be written to a URL; give a local path")
        out = Path(picture)
        if out.suffix.lower() != ".png":
            raise UsageError(
                f"{printable(str(out))} is not a .png file; the last argument must be the picture "
                "to write"
            )
        fonts = Fonts.load(font)
        dataset = flat(rs.open(paths, decode=True, **choice_of(fields, group)))
        columns = columns_in(dataset)
        records = islice(dataset[start:] if start else dataset, count)
        scenes = enumerate((scene_of(record, columns) for record in records), start)
        drawn = [tile(number, scene, fonts) if scene else None for number, scene in scenes]
        if not drawn:
            raise SourceError(
                f"there is no record {start:,}: the dataset has {counted(len(dataset), 'record')}"
                + ("; lower --start" if len(dataset) else "")
            )
        if not (tiles := [each for each in drawn if each is not None]):
            raise SourceError(
                f"found no image in the records from {start:,} on, or only raw pixels of no stated "
                "size; `recstream head` shows what they hold"
            )
        out.parent.mkdir(parents=True, exist_ok=True)
        sheet(tiles).save(out)
    if as_json:
        say_json(True, file=str(out.absolute()), records=len(tiles))
    else:
        notes = [_LACKING] if any(each.lacks_some for each in fonts) else []
        drew = f"{counted(len(tiles), 'record')} in " + Whole(str(out.absolute()))
        say_sections({"Notes": notes, "Drew": [drew]})
