"""The snippet for TensorFlow: its own reader where it has one, and else a generator."""

from __future__ import annotations

from recstream._cli.snippets.nesting import flattening
from recstream._fields.base import Column
from recstream._formats.snippet import Subject, block, literal, program
from recstream._formats.tf_decoding import IMPORT, MAP, SHOW, decodings


def for_tensorflow(subject: Subject) -> str:
    return subject.format.tensorflow_snippet(subject) or _from_generator(subject)


def _from_generator(subject: Subject) -> str:
    columns = subject.columns
    specs = [f"{literal(column.key)}: {_spec(column)}," for column in columns]
    absent = [f"{literal(column.key)}: {_zeros(column)}," for column in columns if column.optional]
    steps = decodings([column for column in columns if column.image and column.is_blob], subject)
    records = "(ABSENT | record for record in records)" if absent else "records"
    flatten, transform = flattening(subject)
    lines = [
        f"records = rs.open({subject.source}{transform})",
        f"dataset = tf.data.Dataset.from_generator(lambda: {records}, output_signature=SIGNATURE)",
    ]
    return program(
        f"import recstream as rs\n{IMPORT}",
        flatten,
        block("SIGNATURE = {", specs, "}") if specs else "SIGNATURE = tf.TensorSpec([], tf.string)",
        block("ABSENT = {", absent, "}") if absent else "",
        block("def parse(record):", [*steps, "return record"]) if steps else "",
        "\n".join([*lines, MAP, SHOW] if steps else [*lines, SHOW]),
    )


def _spec(column: Column) -> str:
    shape: list[int | None] | None = list(column.shape)
    if column.sequence:  # a list of no steps has no further dimensions
        shape = None if column.shape else [None]
    return f"tf.TensorSpec({shape}, {_dtype(column)})"


def _zeros(column: Column) -> str:
    shape = [0] if column.sequence else [length or 0 for length in column.shape]
    return f"tf.zeros({shape}, {_dtype(column)})"


def _dtype(column: Column) -> str:
    """A label is int64, however narrow a format has stored it."""
    return "tf.string" if column.is_blob else "tf.int64" if column.labels else f"tf.{column.dtype}"
