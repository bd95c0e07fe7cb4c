"""Write machine-learning datasets record by record, in fixed memory."""

from recstream._dataset.dataset import Dataset, is_complete, open
from recstream._dataset.info import Info, info
from recstream._dataset.report import Report
from recstream._dataset.salvage import salvage
from recstream._dataset.verify import verify
from recstream._fields.array import Array
from recstream._fields.boxes import Boxes
from recstream._fields.image import Image
from recstream._fields.label import Label
from recstream._fields.mask import Mask
from recstream._fields.wrappers import Optional, Sequence
from recstream._formats.reading import Problem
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
    "Boxes",
    "CorruptDataError",
    "Dataset",
    "Image",
    "IncompleteError",
    "Info",
    "Label",
    "Mask",
    "Optional",
    "Problem",
    "RecordError",
    "RecordWriter",
    "RecstreamError",
    "Report",
    "SchemaError",
    "Sequence",
    "Stats",
    "TFRecordWriter",
    "info",
    "is_complete",
    "open",
    "salvage",
    "verify",
]
