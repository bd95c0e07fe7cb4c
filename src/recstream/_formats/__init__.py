"""The formats. A new one is a module that defines a `Format`, and an entry in `FORMATS`."""

from recstream._formats.base import Format
from recstream._formats.tfrecord import TFRecord

FORMATS: dict[str, Format] = {format.name: format for format in [TFRecord()]}
