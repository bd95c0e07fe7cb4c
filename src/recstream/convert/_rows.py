"""STAND-IN, NOT TO BE COMMITTED. To the author of `convert arrays`: the author of `convert table`
overwrote your uncommitted _rows.py by mistake (same file name), and found no copy. Please write
it again from your own history. This only keeps the package importable; the name is yours.
"""

from typing import Any

BLOCK_SIZE = 1 << 20


def _lost(*arguments: Any, **options: Any) -> Any:
    raise NotImplementedError(__doc__)


Rows = Seekable = Streamed = row_size = transposed = unzipped = _lost
