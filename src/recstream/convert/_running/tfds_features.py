"""A schema, as the files from which TensorFlow Datasets learns its features."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from recstream._message import LABELS, Option, spelled
from recstream._wording import preview
from recstream.convert._running.keys import CHANNELS, Key, keys_of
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
        """Refuses a schema that TFDS cannot read."""
        if schema is None:
            raise UsageError(
                spelled("{tfds=True} needs a declared schema, and this source has none")
            )
        keys = keys_of(schema, "tfrecord")
        names = {key.name: listed for key in keys if (listed := _class_names(key))}
        return cls({key.name: _feature(key, len(names.get(key.name, ()))) for key in keys}, names)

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
                return f"{key!r} has other classes, which " + LABELS + " can make the same"
            if self.by_key[key] != other.by_key[key]:
                return f"{key!r} has another type or shape"
        return None


def _labels_file(key: str) -> str:
    return key.replace("/", ".") + ".labels.txt"


def labels_files(features_json: bytes) -> list[str]:
    """Those that go with a `features.json` of ours."""
    by_key = json.loads(features_json)["featuresDict"]["features"]
    return [_labels_file(key) for key, node in by_key.items() if '"classLabel"' in json.dumps(node)]


def _feature(key: Key, classes: int) -> _Json:
    if key.sequence or key.optional:
        what = "SequenceExample" if key.sequence else "record that lacks a key"
        raise UsageError(
            f"field {key.name!r}: TFDS reads no {what}; convert without " + Option("tfds", True)
        )
    if classes:
        label = _node("class_label_feature.ClassLabel", classLabel={"numClasses": str(classes)})
        steps = {"feature": label, "length": "-1"}
        return _node("sequence_feature.Sequence", sequence=steps) if key.shape else label
    # TFDS would rescale a mask's indexes unless told their depth, which varies by record.
    if key.image and not key.mask_of:
        shape = (*(key.image.size or (None, None)), CHANNELS[key.image.mode or "RGB"])
        if key.image.format != "raw":
            return _node("image_feature.Image", image={"shape": _shape(shape), "dtype": "uint8"})
        if key.is_one_size:
            return _tensor("uint8", shape, "bytes")
    if key.is_blob:
        return _tensor("string", key.shape)
    if key.as_bytes and key.dtype == "uint32":  # which `tf.io.decode_raw` lacks
        return _tensor("string", ())
    packed = key.as_bytes or key.dtype == "float64"
    return _tensor(key.dtype, key.shape, "bytes" if packed else "none")


def _class_names(key: Key) -> list[str]:
    """By number, from 0. Empty where TFDS can only have the numbers."""
    names = {id_: name for name, id_ in (key.classes or {}).items()}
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
