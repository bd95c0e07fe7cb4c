"""The names that `recstream` exports from this package."""

from recstream._reader.dataset import Dataset
from recstream._reader.info import Info, info
from recstream._reader.merge import merge
from recstream._reader.opening import is_complete, open
from recstream._reader.report import Report
from recstream._reader.salvage import salvage
from recstream._reader.verify import verify

__all__ = ["Dataset", "Info", "Report", "info", "is_complete", "merge", "open", "salvage", "verify"]
