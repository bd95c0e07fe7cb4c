"""Generates the code that loads a dataset in Grain."""

from __future__ import annotations

import re

from recstream._formats.catalog import Split
from recstream._formats.snippet import literal
from recstream._io.folder import Folder


def for_grain(folder: Folder, split: Split) -> str:
    """Grain accepts no glob, so the code lists the files by number, a range for each append."""
    lists = []
    for start, (first, *others), end in split.numbered_runs():
        if others:
            before, after = (re.sub("[{}]", r"\g<0>\g<0>", t) for t in (folder.path(start), end))
            name = literal(f"{before}{{n:0{len(first)}}}{after}")
            lists.append(f"[f{name} for n in range({int(first)}, {int(others[-1]) + 1})]")
        else:
            lists.append(f"[{literal(folder.path(start + first + end))}]")
    remark = "\n# These are serialized Examples. For dicts, give Grain recstream.open(files)."
    return (
        "import grain\nfiles = " + "\nfiles += ".join(lists) + "\n"
        "dataset = grain.MapDataset.source(grain.sources.ArrayRecordDataSource(files))"
    ) + remark * bool(split.schema)
