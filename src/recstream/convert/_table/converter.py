"""Converts a table to a detection dataset, a classification dataset, or plain records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from recstream._formats.choice import names_in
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
    drop: str | Iterable[str] = (),
    **options: Unpack[WithImagesAndClasses],
) -> Reports:
    """Converts a CSV, JSON, Parquet or Arrow table to a dataset.

    The table's columns decide what is written:

    - A table of boxes has the columns `filename, class, xmin, ymin, xmax, ymax` and optionally
      `width, height`, or a file column and Turi Create `annotations`. Each image becomes a record
      with the keys of TensorFlow's Object Detection API.
    - A table of labels has only a file column and a label column. Each row becomes a record with
      the keys that `convert.images` writes.
    - In any other table, each row becomes a record with one key per column. Each key gets a type
      that holds all the column's values. A Hugging Face dataset keeps its images and class names.

    For example:

        convert.table("boxes.csv", "data/train", images="photos")

    Args:
        src: A path, a glob, a URL, `"-"` for standard input, or a list of these. The files may be
            CSV, JSON Lines, a JSON array, Parquet or Arrow, and may be compressed with gzip, zstd
            or bz2.
        out: The output path, as for `RecordWriter`.
        images: The folder or archive that the table's file names are relative to. A table of
            boxes or labels requires it. For any other table, it adds the image that each row
            names to the record. By default, no image files are read.
        labels: The classes and their ids: a list of names, a `{name: id}` dict, or the path of a
            label map or of a file with one name per line. Numbers in the class column are read as
            ids from `labels`, unless `labels` uses a number as a class name. By default, the names
            in the table are numbered in sorted order, and whole numbers are their own ids.
        label_start: The id of the first class. Defaults to 1 for detection and 0 for
            classification. Does not apply to a dict or a label map.
        column: Names the columns that have the roles `"file"`, `"class"` and `"box"`. Pass a dict
            such as `{"class": "breed"}` or a string such as `"class=breed"`. A box is one column,
            or four columns as a list or separated by commas. An empty name means that no column
            has that role. By default, columns are recognised by their usual names. In a table
            without images, naming the class column stores it as an `rs.Label`.
        box_layout: The meaning of a box's four numbers: `"xyxy"`, `"yxyx"`, `"xywh"`, or
            `"cxcywh"` for a centre and a size. Required unless the columns are named as corners.
        normalized: If True, a box's numbers are fractions of the image's size. Defaults to False,
            which means pixels.
        pixels: A `(height, width)` pair. Reads the numbered columns of each row as an image of
            that size. By default, such columns are stored separately.
        drop: Columns that are not stored as fields, as a list of names or a comma-separated
            string. They get no role, but `group_by` can still use them. The default is none.
        **options: The shared converter options, including those for images and classes. See
            `help(recstream.convert)`.

    Returns:
        A `Report`. With `splits`, a dict that has a `Report` for each split name.

    Raises:
        SourceError: The table is malformed, is missing a required column, or can be read in two
            ways. If one line is the cause, the message names that line.
        RecordError: A row or its image is unusable, and `on_error` is not `"skip"`.
        UsageError: An option is invalid or does not apply to this table, or the output format
            cannot hold a column's type.
        SchemaError: The output format cannot hold a Parquet or Arrow column, even as JSON.
    """
    # Imported here because these modules import pyarrow.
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
            listing = Listing(
                Table.of(files, keeper), stated, request, labels, label_start, names_in(drop)
            )
            source = listing.without_files() if images is None else listing.with_files(images)
        return run(source, request)
