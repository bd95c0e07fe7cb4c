"""Converters from the ways that datasets are distributed. Each is also a command.

    from recstream import convert

    report = convert.images("photos", "data/train", max_side=512, on_error="skip")
    print(report.pattern, report.stats.records)

Each takes a source and `out`, a path as `RecordWriter` takes it, and returns a `Report`. They all
take the writer's options but `total`. TFRecord is sharded at 256 MB if `out` has no suffix and
there is no shard option. They also take these:

    shuffle, seed: The order of the inputs. By default they are shuffled, with seed 0.
    part: `(i, n)` takes share `i` of the one shuffled listing. `shards` is then for all parts.
    dry_run: Reads and checks everything, and writes nothing.
    tfds: Adds the files that `tfds.builder_from_directory` needs. `out` names the split.
    splits: Shares by name, as `{"train": 0.9, "val": 0.1}`. Each split is a dataset, at `out` with
        its name for `{split}`, and the result is a dict of `Report`s.
    stratify: Gives the splits each class in those shares.
    group_by, group_pattern: Inputs go to one split if they have the same value in that column, or
        the same match of that regular expression in their file's name.

`checkpoint_seconds` is 30 by default. With `if_exists="append"`, only the inputs that the dataset
lacks are added.

Those that read images take `image_format` (which is `Image`'s `format`), and its `quality`,
`mode`, `size`, `max_side`, `exif` and `check`. A folder of their inputs may be a tar or a zip.

Those that have classes take `keep_classes` and `drop_classes`, which are lists of names, and
`rename_class`, which is `{old: new}`. Classes that get one name are merged. For detection they
remove or rename boxes, and never an image.

`custom` gives all this to a source of your own.

A source that cannot be understood raises `SourceError`, and nothing is published. One bad input
raises `RecordError`, unless `on_error="skip"`.
"""

from recstream.convert._arrays.converter import arrays
from recstream.convert._coco.converter import coco
from recstream.convert._custom.converter import custom
from recstream.convert._dataset.converter import dataset
from recstream.convert._engine.loading import finding
from recstream.convert._imagenet.converter import imagenet
from recstream.convert._images.converter import images
from recstream.convert._pairs.converter import pairs
from recstream.convert._report import ClassCount, Finding, Report, Tally
from recstream.convert._segmentation.converter import segmentation
from recstream.convert._table.converter import table
from recstream.convert._text.converter import text
from recstream.convert._voc.converter import voc
from recstream.convert._yolo.converter import yolo

__all__ = [
    "ClassCount",
    "Finding",
    "Report",
    "Tally",
    "arrays",
    "coco",
    "custom",
    "dataset",
    "finding",
    "imagenet",
    "images",
    "pairs",
    "segmentation",
    "table",
    "text",
    "voc",
    "yolo",
]
