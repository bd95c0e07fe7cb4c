"""Generates TensorFlow code that turns stored values, such as images, into tensors."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from recstream._fields.base import Column
from recstream._formats.snippet import Subject, block, literal

IMPORT = "import tensorflow as tf"
MAP = "dataset = dataset.map(parse, num_parallel_calls=tf.data.AUTOTUNE)"

_NOT_DECODED_RAW = ("uint32", "uint64")
_TO_RGB = "# channels=3 converts grey to RGB, and drops alpha. To batch images, resize them too."
_DECODE_MASKS = '''\
def decode_masks(pngs, size):
    """Returns a tensor of shape (boxes, height, width)."""

    def decode(png):
        return tf.io.decode_png(png, channels=1)[..., 0]

    return tf.cond(
        tf.size(pngs) > 0,
        lambda: tf.map_fn(decode, pngs, fn_output_signature=tf.uint8),
        lambda: tf.zeros([0, size[0], size[1]], tf.uint8),
    )'''


def show(subject: Subject) -> str:
    """Returns the statement that prints a description of the first record."""
    body = "print(record.shape, record.dtype.name)"
    if subject.columns:
        body = block(
            "for key, value in record.items():", ["print(key, value.shape, value.dtype.name)"]
        )
    return block("for record in dataset.take(1):", [body])


def helpers(subject: Subject) -> str:
    """Returns the definitions of the functions that the code from `decodings` calls."""
    return _DECODE_MASKS if subject.instance_masks else ""


def decodings(columns: list[Column], subject: Subject) -> list[str]:
    """Returns the statements that decode these columns' entries in `record`."""
    given = [column for column in columns if column.key not in subject.instance_masks]
    wanted = [_in_rgb(column, subject) for column in given]
    each = (_decoding(column, column.key in subject.deep_images) for column in wanted)
    steps = [*[_TO_RGB] * (wanted != given), *filter(None, each)]
    decoded = {column.key for column in wanted if _is_one_picture(column)}
    for key, image in subject.instance_masks.items():  # last, since masks need their decoded image
        entry = f"record[{literal(key)}]"
        size = f"tf.shape(record[{literal(image)}])" if image and image in decoded else "[0, 0]"
        steps.append(block(f"{entry} = decode_masks(", [f"{entry}, {size}"], ")"))
    return steps


def _in_rgb(column: Column, subject: Subject) -> Column:
    """Decodes as RGB regardless of the first records, since any later image may be grey."""
    image = column.image
    if not image or image.channels or column.key in subject.own_channels or not _is_encoded(column):
        return column
    if column.shape or (column.sequence and not image.size):  # these are left as stored
        return column
    return replace(column, image=image._replace(channels=3))


def _is_one_picture(column: Column) -> bool:
    if not column.image or column.shape or column.sequence:
        return False
    return _is_encoded(column) or _shape(column) is not None


def _decoding(column: Column, deep: bool) -> str | None:
    entry = f"record[{literal(column.key)}]"
    if column.image and (column.shape or (column.sequence and not column.image.has_one_shape)):
        return f"# {entry} is left as stored, since its images may differ in size."
    if column.image or column.as_bytes:
        return _from_bytes(column, entry, deep)
    if None in column.shape and column.shape[1:] and not column.sequence:
        return f"{entry} = tf.reshape({entry}, {[-1, *column.shape[1:]]})"
    return None


def _is_encoded(column: Column) -> bool:
    return bool(column.image and not column.image.raw and column.is_blob)


def _from_bytes(column: Column, entry: str, deep: bool) -> str:
    dtype = column.dtype
    if column.image:
        dtype = "uint16" if deep and _is_encoded(column) else "uint8"
    # `map_fn` would lose the rank of an empty sequence.
    if column.sequence and None in column.shape:
        row_size = np.dtype(dtype).itemsize * math.prod(filter(None, column.shape))
        rows = _value(column, f"tf.strings.reduce_join({entry})", dtype)
        arguments = [f"{rows},", f"tf.cast(tf.strings.length({entry}) // {row_size}, tf.int64),"]
        return block(f"{entry} = tf.RaggedTensor.from_row_lengths(", arguments, ")")
    if column.sequence:
        step = f"lambda step: {_value(column, 'step', dtype)},"
        arguments = [step, f"{entry},", f"fn_output_signature=tf.{dtype},"]
        return block(f"{entry} = tf.map_fn(", arguments, ")")
    if column.optional:
        rank = len(column.shape)
        if column.image:
            rank = 3 if _is_encoded(column) or _shape(column) else 1
        absent = f"tf.zeros({[0] * rank}, tf.{dtype})"
        if not rank and dtype.startswith("float"):
            absent = f'tf.constant(float("nan"), tf.{dtype})'
        branches = [f"lambda: {_value(column, entry, dtype)},", f"lambda: {absent},  # if absent"]
        return block(f"{entry} = tf.cond(", [f'{entry} != "",', *branches], ")")
    return f"{entry} = {_value(column, entry, dtype)}"


def _value(column: Column, data: str, dtype: str) -> str:
    """Returns code that decodes the bytes in `data` to a tensor."""
    if column.image and _is_encoded(column):
        channels = f", channels={column.image.channels}" if column.image.channels else ""
        depth = "" if dtype == "uint8" else f", dtype=tf.{dtype}"
        pixels = f"tf.io.decode_image({data}{channels}{depth}, expand_animations=False)"
        # Keras needs a static shape, and so does `map_fn` on an empty sequence.
        if column.image.has_one_shape:
            return f"tf.ensure_shape({pixels}, {_shape(column)})"
        return pixels
    flat = f"tf.io.decode_raw({data}, tf.{dtype})"
    if dtype in _NOT_DECODED_RAW:
        flat = f"tf.bitcast(tf.io.decode_raw({data}, tf.{dtype[1:]}), tf.{dtype})"
    shape = _shape(column)
    return flat if shape in (None, "[-1]") else f"tf.reshape({flat}, {shape})"


def _shape(column: Column) -> str | None:
    """Returns code for the shape, or None for raw pixels whose size is not stored."""
    if column.image is None:
        return str([-1 if length is None else length for length in column.shape])
    channels = column.image.channels or -1
    if column.image.size:
        return str([*column.image.size, channels])
    if column.image.size_keys:
        sides = (f"record[{literal(key)}]" for key in column.image.size_keys)
        return f"[{', '.join(sides)}, {channels}]"
    return None
