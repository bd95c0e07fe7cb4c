"""Examples: parsed without columns against protobuf, then with guessed and declared columns.

Batches and chosen keys must agree with those records.

An input is four bytes that declare the columns "a" and "b", and a payload.
"""

import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from recstream._core.column_decoder import ColumnDecoder
from recstream._core.decoder import ExampleDecoder
from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._formats.batches import as_batch, stacks
from recstream._formats.tfrecord.sample import sampled_columns
from support import oracle

_DTYPES = [
    *("bytes", "str", "bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]
_SHAPES = [(), (1,), (2,), (0,), (None,), (None, 2), (None, 0), (2, 2)]
_LISTS = {"bytes_list": [b"12345678"], "float_list": [0.5, -1.0], "int64_list": [1, 300]}


def _payload(kind, sequence):
    example = oracle.SequenceExample()
    features = [example.context.feature["a"]]
    if sequence:
        features += [example.feature_lists.feature_list["b"].feature.add() for _ in range(2)]
    for feature in features:
        getattr(feature, kind).value.extend(_LISTS[kind])
    return example.SerializeToString()


SAMPLE = _payload("int64_list", True)


def seeds():
    for kind in _LISTS:
        for dtype in range(len(_DTYPES)):
            for form in (0, 4, 4 | 8):
                yield bytes([dtype, form, dtype, form | 48]) + _payload(kind, dtype % 2)


def check(data):
    settings, payload = data[:4].ljust(4), data[4:]
    try:
        context, lists = ExampleDecoder([], strict=False).survey(payload)
    except BadValue:
        context = lists = None
    else:
        _compare(payload, context, lists)

    frame = oracle.frame(payload)
    declared = [_column("a", *settings[:2]), _column("b", *settings[2:])]
    for guesses in (sampled_columns([payload]) or [], sampled_columns([SAMPLE])):
        record = _decoded(frame, guesses, strict=False)
        assert (record is None) == (context is None)
        assert record is None or len(record) == len(context) + len(lists)
        _check_batches(frame, guesses, strict=False)
    _check_batches(frame, declared, strict=True)
    if (record := _decoded(frame, declared, strict=True)) is not None:
        for column in declared:
            if column.key not in record:
                assert column.optional
            elif column.sequence:
                for value, found in zip(record[column.key], lists[column.key], strict=True):
                    _check_declared(column, value, found)
            else:
                _check_declared(column, record[column.key], context[column.key])


def _column(key, dtype, form):
    dtype = _DTYPES[dtype % len(_DTYPES)]
    as_bytes = bool(form & 8) and dtype not in ("bytes", "str")
    return Column(key, dtype, _SHAPES[form % 8], as_bytes, bool(form & 16), bool(form & 32))


def _decoded(frame, columns, strict, wanted=None):
    records = []
    try:
        ExampleDecoder(columns, strict, wanted).decode_frames(frame, 0, len(frame), records)
    except BadValue:
        return None
    return records[0]


def _check_batches(frame, columns, strict):
    """With every column, and then with the first alone."""
    whole = _decoded(frame, columns, strict)
    for chosen, wanted in [(columns, None), (columns[:1], lambda key: False)]:
        record = _decoded(frame, chosen, strict, wanted)
        if wanted and whole is not None:
            assert repr(record) == repr({c.key: whole[c.key] for c in chosen if c.key in whole})
        stacked = {column.key for column in chosen if stacks(column)}
        decoder = ColumnDecoder(ExampleDecoder(chosen, strict, wanted), stacked)
        batch = decoder.decode_frames(frame * 2, 0, 2 * len(frame), 2)
        if batch is None:
            assert record is None or not strict, "a plain record was left to the slow way"
            continue
        expected = as_batch([record, record], chosen)
        assert batch.keys() == expected.keys() >= record.keys()
        for key, values in batch.items():
            if key in stacked:
                assert (values.dtype, values.shape) == (expected[key].dtype, expected[key].shape)
                assert repr(values.tolist()) == repr(expected[key].tolist())
            else:
                assert repr(values) == repr(expected[key])


def _compare(payload, context, lists):
    try:
        parsed = oracle.SequenceExample.FromString(payload)
    except DecodeError:
        raise AssertionError("the core took what protobuf refuses") from None
    # Protobuf's C parser sets aside a map entry with an unknown field in it. Its C++ one does not.
    for part in (parsed.context, parsed.feature_lists):
        if any(unknown.field_number == 1 for unknown in UnknownFieldSet(part)):
            return
    steps = parsed.feature_lists.feature_list
    assert (context.keys(), lists.keys()) == (set(parsed.context.feature), set(steps))
    pairs = [(context[key], parsed.context.feature[key]) for key in context]
    for key in lists:
        pairs += zip(lists[key], steps[key].feature, strict=True)
    for ours, feature in pairs:
        theirs = oracle.values(feature) if feature.WhichOneof("kind") else []
        ours = ours.tolist() if isinstance(ours, np.ndarray) else ours
        assert repr(ours) == repr(theirs)  # which holds for NaN too


def _check_declared(column, value, found):
    """`found` is the same feature, as it was parsed with no columns."""
    if column.dtype in ("bytes", "str"):
        blobs = np.array(value, object).ravel().tolist()
        assert [blob.encode() if column.dtype == "str" else blob for blob in blobs] == found
        return
    if column.shape:
        assert value.dtype == column.dtype and value.flags.writeable
        assert all(want in (None, has) for want, has in zip(column.shape, value.shape, strict=True))
    if isinstance(found, list):
        assert not column.shape or value.tobytes() == found[0]
    elif found.dtype == np.int64:
        assert np.ravel(value).tolist() == found.tolist()
    else:
        assert np.array_equal(np.isinf(np.array(value, column.dtype).ravel()), np.isinf(found))
