"""Converters from the ways that datasets are distributed. Each is also a command.

They all take `RecordWriter`'s options, except that TFRecord is sharded at 256 MB if `out` has no
suffix and there is no shard option, and these:

    shuffle, seed: The order of the inputs. By default they are shuffled, with seed 0.
    part: `(i, n)` takes share `i` of the one shuffled listing. `shards` is then for all parts.
    dry_run: Reads and checks everything, and writes nothing.
    tfds: Adds the files that `tfds.builder_from_directory` needs. `out` names the split.

Those that read images take `image_format`, `quality`, `mode`, `size`, `max_side`, `exif` and
`check`, which are `Image`'s. Each returns a report of what it wrote and found.
"""

from recstream.convert._arrays.converter import arrays
from recstream.convert._coco.converter import coco
from recstream.convert._dataset.converter import dataset
from recstream.convert._imagenet.converter import imagenet
from recstream.convert._images.converter import images
from recstream.convert._table.converter import table
from recstream.convert._voc.converter import voc

__all__ = ["arrays", "coco", "dataset", "imagenet", "images", "table", "voc"]
