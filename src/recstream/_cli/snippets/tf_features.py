"""How TensorFlow parses each key of an Example, and turns what it gets into the value."""

from __future__ import annotations

import math

import numpy as np

from recstream._cli.snippets.code import block, literal
from recstream.convert._running.keys import CHANNELS, Key

_DEFAULTS = {"tf.int64": "-1", "tf.float32": 'float("nan")', "tf.string": '""'}
_NOT_DECODED_RAW = ("uint32", "uint64")


def is_encoded(key: Key) -> bool:
    return bool(key.image and key.image.format != "raw" and key.is_blob)


def feature(key: Key) -> str:
    """Code for the key's entry in a table of features."""
    dtype = "tf.float32" if key.dtype.startswith("float") else "tf.int64"
    if key.is_blob or _is_packed(key):
        dtype = "tf.string"
    shape = [] if _is_packed(key) else list(key.shape)
    if None in shape:
        rows = [f"tf.io.RaggedFeature.UniformRowLength({length})" for length in shape[1:]]
        partitions = f", partitions=[{', '.join(rows)}]" if rows and key.sequence else ""
        return f"tf.io.RaggedFeature({dtype}{partitions})"
    if key.sequence:
        missing = ", allow_missing=True" if key.optional else ""
        return f"tf.io.FixedLenSequenceFeature({shape}, {dtype}{missing})"
    default = f"tf.constant({_DEFAULTS[dtype]}, {dtype}, {shape})" if shape else _DEFAULTS[dtype]
    absent = f", default_value={default}" if key.optional else ""
    return f"tf.io.FixedLenFeature({shape}, {dtype}{absent})"


def decoding(key: Key, deep: bool) -> str | None:
    """A statement that finishes the key's entry in `record`, if parsing has not."""
    entry = f"record[{literal(key.name)}]"
    if key.image and (key.shape or (key.sequence and not key.is_one_size)):
        return f"# {entry} is left as stored, since its images may differ in size."
    if key.image or _is_packed(key):
        return _from_bytes(key, entry, deep)
    if None in key.shape and key.shape[1:] and not key.sequence:
        return f"{entry} = tf.reshape({entry}, {[-1, *key.shape[1:]]})"
    return None


def _is_packed(key: Key) -> bool:
    return key.as_bytes or key.dtype == "float64"


def _from_bytes(key: Key, entry: str, deep: bool) -> str:
    dtype = ("uint16" if deep and is_encoded(key) else "uint8") if key.image else key.dtype
    if key.sequence and None in key.shape:  # `map_fn` would lose the rank of no steps
        row_size = np.dtype(dtype).itemsize * math.prod(filter(None, key.shape))
        rows = _value(key, f"tf.strings.reduce_join({entry})", dtype)
        arguments = [f"{rows},", f"tf.cast(tf.strings.length({entry}) // {row_size}, tf.int64),"]
        return block(f"{entry} = tf.RaggedTensor.from_row_lengths(", arguments, ")")
    if key.sequence:
        step = f"lambda step: {_value(key, 'step', dtype)},"
        arguments = [step, f"{entry},", f"fn_output_signature=tf.{dtype},"]
        return block(f"{entry} = tf.map_fn(", arguments, ")")
    if key.optional:
        rank = len(key.shape)
        if key.image:
            rank = 3 if is_encoded(key) or _shape(key) else 1
        absent = f"tf.zeros({[0] * rank}, tf.{dtype})"
        if not rank and dtype.startswith("float"):
            absent = f'tf.constant(float("nan"), tf.{dtype})'
        branches = [f"lambda: {_value(key, entry, dtype)},", f"lambda: {absent},  # if absent"]
        return block(f"{entry} = tf.cond(", [f'{entry} != "",', *branches], ")")
    return f"{entry} = {_value(key, entry, dtype)}"


def _value(key: Key, data: str, dtype: str) -> str:
    """Code for the tensor that the bytes in `data` stand for."""
    if key.image and is_encoded(key):
        channels = f", channels={CHANNELS[key.image.mode]}" if key.image.mode else ""
        depth = "" if dtype == "uint8" else f", dtype=tf.{dtype}"
        pixels = f"tf.io.decode_image({data}{channels}{depth}, expand_animations=False)"
        # Keras needs to know the shape, and so does `map_fn` over no steps.
        return f"tf.ensure_shape({pixels}, {_shape(key)})" if key.is_one_size else pixels
    flat = f"tf.io.decode_raw({data}, tf.{dtype})"
    if dtype in _NOT_DECODED_RAW:
        flat = f"tf.bitcast(tf.io.decode_raw({data}, tf.{dtype[1:]}), tf.{dtype})"
    shape = _shape(key)
    return flat if shape in (None, "[-1]") else f"tf.reshape({flat}, {shape})"


def _shape(key: Key) -> str | None:
    """None for raw pixels whose size is stored nowhere."""
    if key.image is None:
        return str([-1 if length is None else length for length in key.shape])
    channels = CHANNELS[key.image.mode] if key.image.mode else -1
    if key.image.size:
        return str([*key.image.size, channels])
    if key.image.describe:
        sides = (f"record[{literal(key.sibling(side))}]" for side in ("height", "width"))
        return f"[{', '.join(sides)}, {channels}]"
    return None
