"""The keys and defaults that a format's loaders expect in a converter's output."""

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
    # The text keys for an image's file name and class name, used when `described` is false.
    file_name: str | None = None
    class_name: str | None = None


# EXAMPLES follows the keys of TensorFlow's own converters. ARRAYS follows Keras's array names.
EXAMPLES = Conventions(
    "image/encoded", "image/class/label", described=True, shard_size=256_000_000, as_bytes=True
)
ARRAYS = Conventions("images", "labels", described=False)
