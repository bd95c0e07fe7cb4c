"""Converts a schema to the files that describe its features to TensorFlow Datasets."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from recstream._fields.base import Column
from recstream._fields.specs import columns_of
from recstream._formats.tfrecord.format import as_stored
from recstream._message import LABELS, Option, spelled
from recstream._wording import preview
from recstream.errors import UsageError

FEATURES = "features.json"

_MOST_CLASSES = 1_000_000  # TFDS needs a name for each number up to the largest

_Json = dict[str, Any]


@dataclass(frozen=True)
class Features:
    by_key: dict[str, _Json]
    class_names: dict[str, list[str]]

    @classmethod
    def of(cls, schema: Mapping[str, Any] | None) -> Features:
        """Raises `UsageError` for a schema that TFDS cannot read."""
        if schema is None:
            raise UsageError(
                spelled("{tfds=True} needs a declared schema, and this source has none")
            )
        columns = as_stored(columns_of(schema))
        names = {each.key: listed for each in columns if (listed := _class_names(each))}
        by_key = {each.key: _feature(each, len(names.get(each.key, ()))) for each in columns}
        return cls(by_key, names)

    def files(self) -> dict[str, str]:
        tree = _node("features_dict.FeaturesDict", featuresDict={"features": self.by_key})
        labels = {
            _labels_file(key): "\n".join(names) + "\n" for key, names in self.class_names.items()
        }
        return {**labels, FEATURES: json.dumps(tree, indent=1, sort_keys=True) + "\n"}

    def difference(self, other: Features) -> str | None:
        for key in sorted(self.by_key.keys() | other.by_key.keys()):
            if key not in self.by_key or key not in other.by_key:
                return f"only one of them has the key {key!r}"
            if self.class_names.get(key) != other.class_names.get(key):
                return f"{key!r} has different classes; " + LABELS + " can make them the same"
            if self.by_key[key] != other.by_key[key]:
                return f"{key!r} has a different type or shape"
        return None


def _labels_file(key: str) -> str:
    return key.replace("/", ".") + ".labels.txt"


def labels_files(features_json: bytes) -> list[str]:
    """Returns the names of the label files that belong to a `features.json` that we wrote."""
    by_key = json.loads(features_json)["featuresDict"]["features"]
    return [_labels_file(key) for key, node in by_key.items() if '"classLabel"' in json.dumps(node)]


def _feature(column: Column, classes: int) -> _Json:
    if column.sequence or column.optional:
        what = "SequenceExample" if column.sequence else "record with a missing key"
        raise UsageError(
            f"field {column.key!r}: TFDS reads no {what}; convert without " + Option("tfds", True)
        )
    if classes:
        label = _node("class_label_feature.ClassLabel", classLabel={"numClasses": str(classes)})
        steps = {"feature": label, "length": "-1"}
        return _node("sequence_feature.Sequence", sequence=steps) if column.shape else label
    # TFDS would rescale a mask's indexes unless told their depth, which varies by record.
    if column.image and not column.lies_on:
        shape = (*(column.image.size or (None, None)), column.image.channels or 3)
        if not column.image.raw:
            return _node("image_feature.Image", image={"shape": _shape(shape), "dtype": "uint8"})
        if column.image.has_one_shape:
            return _tensor("uint8", shape, "bytes")
    if column.is_blob:
        return _tensor("string", column.shape)
    if column.as_bytes and column.dtype == "uint32":  # `tf.io.decode_raw` has no uint32
        return _tensor("string", ())
    return _tensor(column.dtype, column.shape, "bytes" if column.as_bytes else "none")


def _class_names(column: Column) -> list[str]:
    """Returns the class names in order from 0, or no names if TFDS can only use the numbers."""
    names = {id_: name for name, id_ in (column.labels or {}).items()}
    if not names or min(names) < 0 or max(names) >= _MOST_CLASSES:
        return []
    taken = set(names.values())
    for name in names.values():
        is_text = name.encode(errors="ignore").decode() == name
        if not is_text or name != name.strip() or not name or set(name) & set("\r\n"):
            raise UsageError(
                f"TFDS cannot keep the class name {preview(name)}, since it reads names as "
                "lines of UTF-8 and strips them; rename the class"
            )
    for id_ in set(range(max(names))) - names.keys():
        names[id_] = f"unused_{id_}"
        while names[id_] in taken:
            names[id_] += "_"
    return [name for _, name in sorted(names.items())]


def _tensor(dtype: str, shape: Iterable[int | None], encoding: str = "none") -> _Json:
    tensor = {"shape": _shape(shape), "dtype": dtype, "encoding": encoding}
    return _node("tensor_feature.Tensor", tensor=tensor)


def _shape(shape: Iterable[int | None]) -> _Json:
    return {"dimensions": [str(length or -1) for length in shape]}


def _node(kind: str, **body: _Json) -> _Json:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{kind}", **body}
