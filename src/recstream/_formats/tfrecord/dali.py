"""Generates the code that loads TFRecord in DALI."""

from __future__ import annotations

from recstream._fields.base import Column
from recstream._fields.specs import columns_of
from recstream._formats.catalog import Split, dali_files
from recstream._formats.snippet import block, literal
from recstream._formats.tfrecord.format import as_stored
from recstream._io.folder import Folder


def loading(folder: Folder, split: Split) -> dict[str, str]:
    if not (files := dali_files(folder, split)):
        return {}
    features = [
        f"{literal(column.key)}: {feature},"
        for column in as_stored(columns_of(split.schema))
        if (feature := _feature(column))
    ]
    lines = [
        files,
        "from nvidia.dali import tfrecord",
        block("features = {", features, "}"),
        "reader = fn.readers.tfrecord(path=files, index_path=indexes, features=features)",
    ]
    return {"DALI": "\n".join(lines)}


def _feature(column: Column) -> str | None:
    """Returns None for feature lists and lists of bytes, which DALI cannot read."""
    if column.sequence or (column.is_blob and column.shape):
        return None
    if column.is_blob or column.as_bytes:
        return 'tfrecord.FixedLenFeature((), tfrecord.string, "")'
    kind = "tfrecord.float32, 0.0" if column.dtype.startswith("float") else "tfrecord.int64, -1"
    if None in column.shape:
        return f"tfrecord.VarLenFeature({kind})"
    return f"tfrecord.FixedLenFeature({column.shape}, {kind})"
