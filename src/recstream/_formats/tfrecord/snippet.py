"""Generates a program that reads TFRecord with TensorFlow's own reader."""

from __future__ import annotations

import glob
import os

from recstream._core.decoder import LIST_PREFIX
from recstream._fields.base import Column
from recstream._formats.snippet import Subject, block, list_of, literal, program
from recstream._formats.tf_decoding import IMPORT, MAP, decodings, helpers, show
from recstream._formats.tfrecord.format import as_stored
from recstream.errors import UsageError

_NEEDS_A_PLUGIN = (
    "# TensorFlow needs a plugin for this store. Without one, copy or mount the files."
)
_DEFAULTS = {"tf.int64": "-1", "tf.float32": 'float("nan")', "tf.string": '""'}


def for_tensorflow(subject: Subject) -> str:
    if len(subject.codecs) > 1:
        raise UsageError("TensorFlow reads one kind of compression at a time; name fewer files")
    (codec,) = subject.codecs
    option = f', compression_type="{codec.upper()}"' if codec else ""
    files = _files(subject)
    imports = f"import glob\n\n{IMPORT}" if files.startswith("sorted") else IMPORT
    opening = f"files = {files}\ndataset = tf.data.TFRecordDataset(files{option})"
    if subject.files and "://" in subject.files[0] and not subject.files[0].startswith("gs://"):
        opening = f"{_NEEDS_A_PLUGIN}\n{opening}"
    if not subject.columns:
        return program(imports, f"{opening}\n{show(subject)}")
    return program(imports, *_parser(subject), f"{opening}\n{MAP}\n{show(subject)}")


def _files(subject: Subject) -> str:
    """Uses Python's glob, since TensorFlow's escapes special characters differently."""
    pattern, files = subject.pattern, subject.files
    if pattern and len(files) > 1 and sorted(glob.glob(pattern)) == files:
        return f"sorted(glob.glob({literal(_path(pattern))}))"
    return list_of(list(map(_path, files)))


def _path(path: str) -> str | bytes:
    """TensorFlow accepts a name that is not UTF-8 only as bytes."""
    return os.fsencode(path) if any("\ud800" <= char <= "\udfff" for char in path) else path


def _parser(subject: Subject) -> tuple[str, str, str]:
    """Returns code for the feature tables, the helper functions and the parse function."""
    columns = as_stored(subject.columns)
    context = {column.key: column for column in columns if not column.sequence}
    lists = {_stored_name(column, subject): column for column in columns if column.sequence}
    tables = ["# Guessed from the first records."] if subject.guessed else []
    tables.append(_table("FEATURES", context))
    if lists:
        tables.append(_table("SEQUENCES", lists))
        body = ["record, lists = tf.io.parse_single_sequence_example(payload, FEATURES, SEQUENCES)"]
        body += [
            f"record[{literal(column.key)}] = lists.pop({literal(name)})"
            for name, column in lists.items()
            if name != column.key
        ]
        body.append("record.update(lists)")
    else:
        body = ["record = tf.io.parse_single_example(payload, FEATURES)"]
    body += decodings(columns, subject)
    return (
        "\n".join(tables),
        helpers(subject),
        block("def parse(payload):", [*body, "return record"]),
    )


def _stored_name(column: Column, subject: Subject) -> str:
    name = column.key.removeprefix(LIST_PREFIX)
    is_renamed = subject.guessed and any(each.key == name for each in subject.columns)
    return name if is_renamed else column.key


def _table(name: str, columns: dict[str, Column]) -> str:
    entries = [f"{literal(stored)}: {_feature(column)}," for stored, column in columns.items()]
    return block(f"{name} = {{", entries, "}") if entries else f"{name} = {{}}"


def _feature(column: Column) -> str:
    """Code for the column's entry in a table of features."""
    dtype = "tf.float32" if column.dtype.startswith("float") else "tf.int64"
    if column.is_blob or column.as_bytes:
        dtype = "tf.string"
    shape = [] if column.as_bytes else list(column.shape)
    if None in shape:
        rows = [f"tf.io.RaggedFeature.UniformRowLength({length})" for length in shape[1:]]
        partitions = f", partitions=[{', '.join(rows)}]" if rows and column.sequence else ""
        return f"tf.io.RaggedFeature({dtype}{partitions})"
    if column.sequence:
        missing = ", allow_missing=True" if column.optional else ""
        return f"tf.io.FixedLenSequenceFeature({shape}, {dtype}{missing})"
    default = f"tf.constant({_DEFAULTS[dtype]}, {dtype}, {shape})" if shape else _DEFAULTS[dtype]
    absent = f", default_value={default}" if column.optional else ""
    return f"tf.io.FixedLenFeature({shape}, {dtype}{absent})"
