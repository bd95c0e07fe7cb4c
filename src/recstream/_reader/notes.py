"""Notes: remarks about a dataset that are useful to know but are not problems."""

from __future__ import annotations

import os

from recstream._formats.reading import UnsupportedError
from recstream._reader.contents import Contents
from recstream._reader.found import UNPROVEN, Found
from recstream._wording import counted
from recstream.errors import CorruptDataError


def notes_on(found: Found) -> list[str]:
    """Returns the notes for someone who is about to read the dataset."""
    notes = list(found.notes)
    if found.state == UNPROVEN:
        notes.append(f"{found.path} has no manifest, so nothing proves that no records are missing")
    if found.counts and found.counts.rejected:
        rejected = counted(found.counts.rejected, "input")
        notes.append(f"the writer of {found.path} rejected {rejected}")
    if spares := [path for shard in found.shards for path in shard.spares]:
        more = f" and {len(spares) - 1:,} more" if spares[1:] else ""
        notes.append(f"reading leaves out {spares[0]}{more}, since another file has that field")
    try:
        return notes + _notes_on_files(found)
    except (CorruptDataError, UnsupportedError, OSError):  # these are reported as problems
        return notes


def _notes_on_files(found: Found) -> list[str]:
    if not found.shards or found.format is None:
        return []
    shard, notes = found.shards[0], []
    codec = shard.reader.stored.compression
    named_gzip = shard.path.lower().endswith(".gz")
    cure = f"; {hint}" if (hint := shard.format.compression_hint(codec)) else ""
    if named_gzip != (codec == "gzip") or codec == "zlib":
        real = f"{codec}-compressed" if codec else "not compressed"
        notes.append(f"{os.path.basename(shard.path)} is {real}, whatever its name suggests{cure}")
    if not found.listed:
        notes += shard.reader.notes()
    if found.format.caveats:
        most = max(each.count() for each in found.shards)
        columns = Contents.of(found).columns or []
        notes += found.format.caveats(codec, columns, most)
    return notes
