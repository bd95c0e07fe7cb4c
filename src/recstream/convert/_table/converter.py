"""A table, to a dataset for detection, for classification, or of its columns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from recstream._formats.resolving import split_name
from recstream._io.access import takes_storage_options
from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Request, run
from recstream.convert._engine.neighbours import refuse_to_replace
from recstream.convert._files.paths import PathLike
from recstream.convert._report import Reports
from recstream.convert._table.stated import Columns, Stated

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from recstream.convert._keywords import WithImagesAndClasses


@takes_storage_options
def table(
    src: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    images: PathLike | None = None,
    labels: Labels | None = None,
    label_start: int | None = None,
    column: Columns | None = None,
    box_layout: Literal["xyxy", "yxyx", "xywh", "cxcywh"] | None = None,
    normalized: bool = False,
    pixels: tuple[int, int] | None = None,
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Writes the table `src` as the dataset `out`. Its columns decide how:

    - `filename, class, xmin, ymin, xmax, ymax` and perhaps `width, height`, or a file and Turi
      Create `annotations`: a record for each image, with the Object Detection API's keys.
    - Only a file and a label: the keys that `images` writes.
    - Any others: a key for each column, of a type that holds all its cells. A Hugging Face
      dataset keeps its images and its class names.

    `src` is CSV, JSON Lines, a JSON array, Parquet or Arrow, and may be compressed with gzip,
    zstd or bz2. It is a path, a glob, a URL, "-" for standard input, or a list of those.

    `images` is the folder that file names are relative to. The first two need it. With it, the
    last also stores the image that each row names.

    `column` says which column has the role "file", "class" or "box", as `{"class": "breed"}` or
    "class=breed" does. A box is one column or four, and `box_layout` says what its numbers are.
    `normalized` says that they are fractions of the image, and not pixels.
    With `pixels`, a (height, width), the numbered columns of each row are an image.

    `labels` fixes the classes and their ids: a list, a `{name: id}` dict, or a file with a name
    on each line or a label map. Lists are numbered from `label_start`, or from 1 for detection
    and 0 for classification. So are the names found, in order, but numbers are their own ids.
    With `labels`, numbers are its ids, unless it names a class by a number.

    `options` are those that converters share; see `help(recstream.convert)`. A table that could
    be read in two ways raises a `ValueError` that names the line.
    """
    # These import pyarrow.
    from recstream.convert._table.reading.files import Files, unchanged
    from recstream.convert._table.reading.table import Table
    from recstream.convert._table.reading.web import is_url
    from recstream.convert._table.sources import Listing

    request = Request.parse("table", out, options, has_classes=True)
    stated = Stated.parse(column, box_layout, pixels, bool(normalized))
    with Files(request.out) as keeper:
        with unchanged(files := keeper.at(src)):
            stored = [f.path for f in files if not is_url(f.path)]
            if stored := [path for path in stored if split_name(path)[0] is request.format]:
                for each in request.outs:
                    refuse_to_replace(stored, each)
            listing = Listing(Table.of(files, keeper), stated, request, labels, label_start)
            source = listing.without_files() if images is None else listing.with_files(images)
        return run(source, request)
