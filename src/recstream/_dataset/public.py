"""What `recstream` exports of this package."""

from recstream._dataset.dataset import Dataset, is_complete, open
from recstream._dataset.info import Info, info
from recstream._dataset.merge import merge
from recstream._dataset.report import Report
from recstream._dataset.salvage import salvage
from recstream._dataset.verify import verify

__all__ = ["Dataset", "Info", "Report", "info", "is_complete", "merge", "open", "salvage", "verify"]
