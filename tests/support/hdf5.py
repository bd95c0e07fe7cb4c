"""Reads and writes HDF5 with plain h5py, and makes up datasets that HDF5 can hold."""

import h5py
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import recstream as rs
from recstream._commit.manifest import DATA
from recstream._formats import FORMATS
from recstream._formats.reading import Stored

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def extremes(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        return np.array([limits.min, limits.max, limits.smallest_subnormal, -0.0, np.nan], dtype)
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1], dtype)


def reader_of(path):
    return FORMATS["hdf5"].reader(Stored({DATA: str(path)}, None))


def plain_file(path, columns, libver=None, **options):
    """`options` are for each dataset."""
    with h5py.File(path, "w", libver=libver) as file:
        for key, values in columns.items():
            file.create_dataset(key, data=values, **options)
    return path


def ragged(rows, dtype):
    array = np.empty(len(rows), h5py.vlen_dtype(np.dtype(dtype)))
    for n, row in enumerate(rows):
        array[n] = np.array(row, dtype)
    return array


def plain_records(path):
    columns = {}

    def visit(key, member):
        if isinstance(member, h5py.Dataset):
            columns[key] = _plain_rows(member)

    with h5py.File(path) as file:
        file.visititems(visit)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain_rows(dataset):
    if "row_shape" in dataset.attrs:
        return [row.reshape(dataset.attrs["row_shape"]) for row in dataset[:]]
    if h5py.check_string_dtype(dataset.dtype):
        return dataset.asstr()[:].tolist()
    if dataset.dtype == object:
        return np.frompyfunc(np.ndarray.tobytes, 1, 1)(dataset[:]).tolist()
    return dataset[:].tolist() if dataset.ndim == 1 else list(dataset[:])


def assert_same(found, expected):
    """Asserts that the values have the same types and, for numbers, the same bits."""
    assert _exact(found) == _exact(expected)


def _exact(value):
    if isinstance(value, dict):
        return {key: _exact(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_exact(member) for member in value]
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return repr(value)


_SHAPES = st.lists(st.integers(1, 3), max_size=3).map(tuple)
_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
_BYTES = st.binary(max_size=20) | st.integers(0, 70_000).map(lambda size: b"\0\1\2" * size)


@st.composite
def _fields(draw):
    """A field, and a strategy for its values."""
    dtype, shape = draw(st.sampled_from([*DTYPES, *["bytes", "str"] * 3])), draw(_SHAPES)
    if dtype in ("bytes", "str"):
        values = _BYTES if dtype == "bytes" else _TEXT
        for length in reversed(shape[:2]):
            values = st.lists(values, min_size=length, max_size=length)
        return rs.Array(dtype, shape[:2]), values
    form = draw(st.sampled_from(["fixed", "fixed", "ragged", "sequence"]))
    if form == "fixed":
        values = arrays(dtype, shape).map(lambda array: array if shape else array.item())
        return rs.Array(dtype, shape, as_bytes=draw(st.booleans())), values
    values = arrays(dtype, st.integers(0, 3).map(lambda length: (length, *shape)))
    if form == "ragged":
        return rs.Array(dtype, (None, *shape)), values
    return rs.Sequence(rs.Array(dtype, shape)), values


@st.composite
def datasets(draw):
    """A schema, records as `plain_records` gives them, and options for the writer."""
    keys = st.sampled_from(["a", "b c", "g/a", "g/h/ü", "画像/😀", "..", "x.y"])
    fields = draw(st.dictionaries(keys, _fields(), min_size=1, max_size=4))
    record = st.fixed_dictionaries({key: values for key, (_, values) in fields.items()})
    options = {
        "compression": draw(st.sampled_from([None, "gzip"])),
        "shard_records": draw(st.sampled_from([None, 2])),
    }
    schema = {key: field for key, (field, _) in fields.items()}
    return schema, draw(st.lists(record, min_size=1, max_size=5)), options
