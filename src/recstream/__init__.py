"""Write machine-learning datasets record by record, in fixed memory."""

from recstream._fields.array import Array
from recstream._fields.image import Image
from recstream._fields.label import Label
from recstream._fields.wrappers import Optional, Sequence
from recstream._writer.record_writer import RecordWriter
from recstream._writer.stats import Stats
from recstream._writer.tfrecord_writer import TFRecordWriter
from recstream.errors import (
    CorruptDataError,
    IncompleteError,
    RecordError,
    RecstreamError,
    SchemaError,
)

__version__ = "0.1.0"

__all__ = [
    "Array",
    "CorruptDataError",
    "Image",
    "IncompleteError",
    "Label",
    "Optional",
    "RecordError",
    "RecordWriter",
    "RecstreamError",
    "SchemaError",
    "Sequence",
    "Stats",
    "TFRecordWriter",
]
