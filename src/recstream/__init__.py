"""Write machine-learning datasets record by record, in fixed memory."""

import sys as _sys
import typing as _typing

from recstream._fields.array import Array
from recstream._fields.boxes import Boxes
from recstream._fields.file import File
from recstream._fields.image import Image, ImageFacts
from recstream._fields.label import Label
from recstream._fields.mask import Mask
from recstream._fields.wrappers import Optional, Sequence
from recstream._problem import Problem
from recstream._writer.record_writer import RecordWriter
from recstream._writer.stats import Conversion, Stats
from recstream._writer.tfrecord_writer import TFRecordWriter
from recstream.errors import (
    CorruptDataError,
    DisturbedError,
    ExistsError,
    IncompleteError,
    NotFoundError,
    NotIndexableError,
    RecordError,
    RecstreamError,
    SchemaError,
    SourceError,
    UsageError,
    VersionError,
)

# The compiled core uses the GIL as its lock. The imports above make a free-threaded Python enable
# the GIL, unless the user has forced it off.
if not getattr(_sys, "_is_gil_enabled", lambda: True)():  # from Python 3.13 on
    raise ImportError(
        "recstream needs the GIL, but PYTHON_GIL=0 or -X gil=0 keeps it disabled; "
        "run Python without that setting"
    )

if _typing.TYPE_CHECKING:
    from recstream._reader.public import (
        Dataset,
        Info,
        Report,
        info,
        is_complete,
        merge,
        open,
        salvage,
        verify,
    )
else:

    def __getattr__(name: str) -> object:
        """Imports the reading API on first use, so that a program that writes starts sooner."""
        if name not in __all__:
            raise AttributeError(f"module 'recstream' has no attribute {name!r}")
        from recstream._reader import public

        globals()[name] = found = getattr(public, name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"

__all__ = [
    "Array",
    "Boxes",
    "Conversion",
    "CorruptDataError",
    "Dataset",
    "DisturbedError",
    "ExistsError",
    "File",
    "Image",
    "ImageFacts",
    "IncompleteError",
    "Info",
    "Label",
    "Mask",
    "NotFoundError",
    "NotIndexableError",
    "Optional",
    "Problem",
    "RecordError",
    "RecordWriter",
    "RecstreamError",
    "Report",
    "SchemaError",
    "Sequence",
    "SourceError",
    "Stats",
    "TFRecordWriter",
    "UsageError",
    "VersionError",
    "info",
    "is_complete",
    "merge",
    "open",
    "salvage",
    "verify",
]
