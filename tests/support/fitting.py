"""Fits the tests' records to a format that holds only one field, of tokens.

The records have an id and some more numbers. For such a format they become one ragged array that
starts with the id. Other formats get them as they are, and so does any record of a single field.
"""

import numpy as np

import recstream as rs
from recstream._formats import FORMATS

TOKENS = "tokens"
_IDS = ("id", "label", "y")


def holds_several(format):
    """`format` is a name or a `Format`. None counts as a format that holds several fields."""
    return format is None or FORMATS.get(format, format).most_columns != 1


def fit(format, record):
    """Adapts a record to the format. One with text or bytes in place of numbers stays bad."""
    if holds_several(format) or len(record) < 2:
        return record
    values = [record[key] for key in sorted(record, key=lambda key: key not in _IDS)]
    if bad := [value for value in values if isinstance(value, (str, bytes))]:
        return {TOKENS: bad[0]}
    numbers = np.concatenate([np.ravel(value) for value in values]).astype(np.int16)
    return {TOKENS: np.append(numbers, np.zeros(numbers[0] % 3, np.int16))}


def fit_all(format, records):
    return [fit(format, record) for record in records]


def fit_schema(format, schema):
    if holds_several(format) or len(schema or ()) < 2:
        return schema
    return {TOKENS: rs.Array("int16", (None,))}


def fit_key(format, key):
    """Returns the field that holds the values of `key` in this format."""
    return key if holds_several(format) else TOKENS


def first_version(format):
    """Returns the manifest version of a plain dataset in this format."""
    return 1 if format in ("tfrecord", "idx", "hdf5") else 2


def id_of(record, key="id"):
    return record[TOKENS][0].item() if TOKENS in record else record[key]
