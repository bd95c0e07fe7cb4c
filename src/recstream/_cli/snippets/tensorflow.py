"""The TensorFlow snippet. It uses TensorFlow's reader for the format, or else a generator."""

from __future__ import annotations

from recstream._cli.snippets.nesting import flattening
from recstream._fields.base import Column
from recstream._formats.snippet import Subject, block, literal, program
from recstream._formats.tf_decoding import IMPORT, MAP, decodings, helpers, show

_RAGGED = """\
def with_ragged_steps(record):
    for key, spec in SIGNATURE.items():
        if isinstance(spec, tf.RaggedTensorSpec):
            steps = [tf.constant(step, spec.dtype) for step in record[key]]
            rows = tf.concat([tf.zeros([0, *spec.shape[2:]], spec.dtype), *steps], 0)
            lengths = tf.constant([len(step) for step in steps], tf.int64)
            record[key] = tf.RaggedTensor.from_row_lengths(rows, lengths)
    return record"""


def for_tensorflow(subject: Subject) -> str:
    return subject.format.tensorflow_snippet(subject) or _from_generator(subject)


def _from_generator(subject: Subject) -> str:
    columns = subject.columns
    specs = [f"{literal(column.key)}: {_spec(column)}," for column in columns]
    absent = [f"{literal(each.key)}: {_stand_in(each)}," for each in columns if each.optional]
    steps = decodings([column for column in columns if column.image and column.is_blob], subject)
    records = "(ABSENT | record for record in records)" if absent else "records"
    if is_ragged := any(map(_has_ragged_steps, columns)):
        records = f"map(with_ragged_steps, {records})"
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
        _RAGGED if is_ragged else "",
        helpers(subject),
        block("def parse(record):", [*steps, "return record"]) if steps else "",
        "\n".join([*lines, *[MAP] * bool(steps), show(subject)]),
    )


def _has_ragged_steps(column: Column) -> bool:
    return column.sequence and column.shape[:1] == (None,) and None not in column.shape[1:]


def _spec(column: Column) -> str:
    if _has_ragged_steps(column):
        return f"tf.RaggedTensorSpec({[None, *column.shape]}, {_dtype(column)}, ragged_rank=1)"
    shape: list[int | None] | None = list(column.shape)
    if column.sequence:  # an empty list of steps has no inner dimensions
        shape = None if column.shape else [None]
    return f"tf.TensorSpec({shape}, {_dtype(column)})"


def _stand_in(column: Column) -> str:
    """Returns code for a missing value's placeholder, as in the snippets for TensorFlow's reader.

    That is -1 or NaN if the type can hold it, and otherwise zeros.
    """
    shape = [0] if column.sequence else [length or 0 for length in column.shape]
    dtype = _dtype(column)
    if not dtype.startswith(("tf.int", "tf.float")):
        return f"tf.zeros({shape}, {dtype})"
    value = "-1" if dtype.startswith("tf.int") else 'float("nan")'
    return f"tf.constant({value}, {dtype}, {shape})"


def _dtype(column: Column) -> str:
    """Returns the TensorFlow dtype. A label is int64, even if the format stores it narrower."""
    return "tf.string" if column.is_blob else "tf.int64" if column.labels else f"tf.{column.dtype}"
