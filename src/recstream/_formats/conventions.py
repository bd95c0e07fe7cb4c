"""The keys and defaults that a format's consumers expect of a converter's output."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._images.options import Mode


@dataclass(frozen=True)
class Conventions:
    image: str  # the key of a classification image
    label: str
    described: bool  # whether an image comes with its size, format, file name and class name
    shard_size: int | None = None  # for an output with no suffix and no shard option
    image_mode: Mode | None = None
    as_bytes: bool = False  # whether an array may be stored as one bytes value
    # The keys of an image's file name and its class's name, as text, if it is not `described`.
    file_name: str | None = None
    class_name: str | None = None


# As TensorFlow's own converters name things, and as a Keras program names its arrays.
EXAMPLES = Conventions(
    "image/encoded", "image/class/label", described=True, shard_size=256_000_000, as_bytes=True
)
ARRAYS = Conventions("images", "labels", described=False)
