"""The encoders of every format: writes records, and reads them with another library.

An input is a recipe for a format, a schema and a few records.
"""

import base64
import io
import json
import tarfile
import warnings

import h5py
import numpy as np
import pyarrow.parquet as pq

import recstream as rs
from support import oracle
from targets import files, recipes
from targets.recipes import Kind, Recipe, leaves

_SUFFIXES = {"webdataset": ".tar", "parquet": ".parquet", "hdf5": ".h5"}


def seeds():
    return recipes.random_inputs(150, 200)


def check(data):
    recipe = Recipe(data)
    format, as_arrays = recipe.one_of(recipes.FORMATS), recipe.one_in(2)
    names = "abc"[: 1 if format == "megatron" else 1 + recipe.below(3)]
    kinds = {name: Kind.chosen(recipe) for name in names}
    rows = [
        {name: kind.value(recipe) for name, kind in kinds.items()}
        for _ in range(1 + recipe.below(4))
    ]
    with files.scratch() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*MNISTIter")
        path = folder / f"t{_SUFFIXES.get(format, '')}"
        try:
            schema = {name: kind.field() for name, kind in kinds.items()}
            with rs.RecordWriter(path, schema, format=format, memory="8MB", workers=1) as writer:
                for row in rows:
                    arrays = {name: kinds[name].as_array(row[name]) for name in row}
                    writer.write(arrays if as_arrays else row)
        except rs.SchemaError:  # the format cannot store such a field
            return
        except rs.RecordError as error:
            assert _is_a_known_limit(format, kinds[error.field], leaves(row[error.field])), error
            return
        found = _READERS.get(format, _by_recstream)(path, kinds)
        _compare(found, rows)
        if format in _READERS and format != "hdf5" and files.is_chosen(data, 2):
            _compare(_by_recstream(path, kinds), rows)


def _is_a_known_limit(format, kind, values):
    if format == "hdf5":
        return kind.dtype == "str" and any("\0" in text for text in values)
    is_example = format in ("tfrecord", "arrayrecord")
    return is_example and kind.dtype == "uint64" and max(values) >= 2**63


def _compare(found, rows):
    for record, row in zip(found, rows, strict=True):
        for name, value in row.items():
            ours, theirs = leaves(value), leaves(record.get(name))
            assert repr(ours) == repr(theirs), (name, ours, theirs)  # repr also matches NaN


def _by_recstream(path, kinds):
    return list(rs.open(path))


def _by_protobuf(path, kinds):
    def values(feature, kind):
        found = oracle.values(feature)
        if kind.as_bytes or kind.dtype == "float64":
            return np.frombuffer(found[0], kind.dtype)
        if kind.is_blob:
            return [blob.decode() if kind.dtype == "str" else blob for blob in found]
        return list(map(bool, found)) if kind.dtype == "bool" else found

    for payload in oracle.payloads(path):
        example = oracle.SequenceExample.FromString(payload)
        yield {
            name: values(feature, kinds[name]) for name, feature in example.context.feature.items()
        } | {
            name: [values(step, kinds[name]) for step in steps.feature]
            for name, steps in example.feature_lists.feature_list.items()
        }


def _by_pyarrow(path, kinds):
    for row in pq.ParquetFile(path).read(use_threads=False).to_pylist():
        for name, kind in kinds.items():
            if kind.as_bytes and row[name] is not None:
                row[name] = [np.frombuffer(blob, kind.dtype) for blob in leaves(row[name])]
        yield row


def _by_tarfile(path, kinds):
    samples = {}
    with tarfile.open(path) as tar:
        for member in tar:
            key, name, *suffix = member.name.split(".")
            record, content = samples.setdefault(key, {}), tar.extractfile(member).read()
            if suffix:
                record[name] = np.load(io.BytesIO(content)) if suffix == ["npy"] else content
                continue
            for name, value in json.loads(content).items():
                decode = {"bytes": base64.b64decode, "uint64": int}.get(kinds[name].dtype)
                record[name] = list(map(decode, leaves(value))) if decode else value
    return samples.values()


def _by_h5py(path, kinds):
    def column(stored, kind):
        if isinstance(stored, h5py.Group):
            pairs = zip(stored["data"], stored["sizes"], strict=True)
            rows = [np.split(data, sizes.cumsum(dtype=int))[:-1] for data, sizes in pairs]
        elif kind.is_blob:
            rows = [list(row.flat) if kind.shape else [row] for row in stored]
        else:
            return list(stored)
        blobs = [list(map(bytes, row)) for row in rows]
        return [list(map(bytes.decode, row)) for row in blobs] if kind.dtype == "str" else blobs

    with h5py.File(path) as file:
        columns = [column(file[name], kind) for name, kind in kinds.items()]
    return [dict(zip(kinds, row, strict=True)) for row in zip(*columns, strict=True)]


_READERS = {
    "tfrecord": _by_protobuf,
    "parquet": _by_pyarrow,
    "webdataset": _by_tarfile,
    "hdf5": _by_h5py,
}
