"""Converters that turn existing data, such as a folder of images, into a dataset.

Each converter is a function that accepts a source and an output path, and returns a `Report`.
Each is also a `recstream convert` command, except `custom`, which converts a source of your own.

    from recstream import convert

    report = convert.images("photos", "data/train", max_side=512, on_error="skip")
    print(report.pattern, report.stats.records)

A tar or zip archive can take the place of a folder of inputs, except in `arrays` and `dataset`. The
output path, `out`, has the same forms as the path of a `RecordWriter`. The options below are passed
as keyword arguments. Most of them are checked before the source is read.

**Options of every converter**

Converters accept every option of `RecordWriter` except `total`: `format`, `compression`,
`shard_size`, `shard_records`, `shards`, `index`, `for_readers`, `metadata`, `if_exists`,
`append_id`, `on_error`, `max_errors`, `memory`, `workers`, `progress`, `spool_dir`,
`storage_options` and those below. TFRecord, ArrayRecord and WebDataset output is split into shards
of 256 MB if `out` has no suffix and you pass no shard option. With `if_exists="append"`, a
converter adds only the inputs that the dataset does not have yet.

- `shuffle`: Whether to shuffle the inputs across the whole source. The default is True, except
  that `dataset` and `text` keep the source's order unless you pass a `seed` or `shuffle=True`.
- `seed`: The integer that determines the shuffle and the splits. The default is 0. A seed produces
  the same order on every platform and Python version.
- `dry_run`: If True, reads and checks every input but stores nothing. The report lists the bad
  inputs and has the exact size of the output. The default is False.
- `checkpoint_seconds`: The number of seconds between checkpoints, from which `if_exists="resume"`
  continues. The default is 30.
- `part`: `(i, n)` writes only share `i` of `n` of the shuffled inputs, for `rs.merge` to publish.
  `shards` is then the total for all parts. By default, one call writes all the inputs.
- `tfds`: If True, adds the files that `tfds.builder_from_directory` needs. The name of `out`
  becomes the name of the TFDS split. The default is False.
- `splits`: Divides the source into several datasets. Pass each split's name and share, as
  `{"train": 0.9, "val": 0.1}` or `"train=0.9,val=0.1"`. The shares must sum to 1. `out` must
  contain `{split}`, which is replaced by each name. The converter then returns a dict with a
  `Report` for each split. By default, there is one dataset.
- `stratify`: If True, divides each class among the splits in those shares. The default is False.
- `group_by`: The name of a column. Inputs with the same value in it go to the same split.
- `group_pattern`: A regular expression. Inputs whose file names have the same match go to the same
  split. You can use only one of `stratify`, `group_by` and `group_pattern`, and each needs
  `splits`.

**Options for images**

Every converter except `arrays`, `custom`, `dataset` and `text` accepts these options of `rs.Image`.

- `image_format`: How images are stored. `"auto"` keeps JPEG as JPEG and stores all other images as
  PNG. The other values are `"jpeg"`, `"png"` and `"raw"`, for raw pixels. The default is `"auto"`,
  except that it is `"raw"` in IDX, and in HDF5 if you pass `size`. `imagenet` uses `"jpeg"`
  instead of `"auto"`.
- `size`: `(height, width)`. Stretches every image to this size. By default, sizes are kept.
- `max_side`: Shrinks larger images until neither side exceeds this number of pixels, and keeps the
  aspect ratio. By default, there is no limit.
- `mode`: `"RGB"`, `"RGBA"`, or `"L"` for grey. By default, each image keeps its mode, except that
  IDX uses grey and raw pixels in HDF5 use RGB.
- `quality`: The quality of JPEGs that have to be encoded. The default is 95. This option never
  causes an image to be encoded again.
- `exif`: `"apply"` turns photos upright according to their EXIF orientation, and `"ignore"` leaves
  them as they are stored. The default is `"apply"`, except for `imagenet` and for Hugging Face
  images that `table` copies unchanged. In `voc`, `coco`, `segmentation` and a table of boxes, a
  photo that could have been annotated either way is a bad input unless you pass `exif`.
- `check`: `"decode"`, the default, verifies that each image can be decoded. `"header"` only reads
  each image's size.

**Options for classes**

Every converter except `arrays`, `pairs` and `text` accepts these options, though `custom` takes
its classes from the schema and has no `labels` or `label_start`.

- `labels`: The classes and their ids. Pass the path of a label file, a list of names, or a
  `{name: id}` dict. By default, the names come from the source. If you convert splits one at a
  time, pass the same `labels` for each.
- `label_start`: The id of the first class. The default depends on the converter. It cannot be
  combined with a label map or a dict, which have their own ids.
- `keep_classes`: The only classes to write, as a list of names or a comma-separated string. The
  names can be those from before or after renaming. By default, all classes are kept.
- `drop_classes`: The classes to leave out, in the same forms.
- `rename_class`: New names for classes, as `{old: new}` or `"old=new"`. Classes that get the same
  name are merged.

In a detection dataset, the last three options remove or rename boxes, and never remove an image.

**Errors**

A source that cannot be understood raises `SourceError`, and nothing is published. A single bad
input raises `RecordError`, unless you pass `on_error="skip"`. An invalid value for an option
usually raises `UsageError`, or `SchemaError` for an image option. An unknown option raises
`TypeError`.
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
