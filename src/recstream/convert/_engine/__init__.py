"""The engine that all converters share: `run` turns a `Source` and a `Request` into a report."""

from recstream.convert._engine.conversion import run
from recstream.convert._engine.explaining import use_a_format
from recstream.convert._engine.files import Files
from recstream.convert._engine.order import Indexes, each, mask_of
from recstream.convert._engine.output import Output
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Origin, Source, Strata
from recstream.convert._engine.streaming import Keep, Stream

__all__ = [
    "Files",
    "Indexes",
    "Keep",
    "Origin",
    "Output",
    "Request",
    "Source",
    "Strata",
    "Stream",
    "each",
    "mask_of",
    "run",
    "use_a_format",
]
