"""The snippet for TensorFlow: its own reader for TFRecord, and a generator for other formats."""

from __future__ import annotations

import glob
import os

from recstream._cli.snippets.code import block, list_of, literal, program
from recstream._cli.snippets.subject import Subject
from recstream._cli.snippets.tf_features import decoding, feature, is_encoded
from recstream.convert._running.keys import Key
from recstream.errors import UsageError

_IMPORT = "import tensorflow as tf"
_NEEDS_A_PLUGIN = (
    "# TensorFlow needs a plugin for this store. Without one, copy or mount the files."
)
_MAP = "dataset = dataset.map(parse, num_parallel_calls=tf.data.AUTOTUNE)"
_SHOW = "for record in dataset.take(1):\n    print(record)"
# What `rs.open` puts before the key of a feature list that the context has too.
_LIST_PREFIX = "feature_list/"


def for_tensorflow(subject: Subject) -> str:
    return _from_tfrecord(subject) if subject.format == "tfrecord" else _from_generator(subject)


def _from_tfrecord(subject: Subject) -> str:
    if len(subject.codecs) > 1:
        raise UsageError("TensorFlow reads one kind of compression at a time; name fewer files")
    (codec,) = subject.codecs
    option = f', compression_type="{codec.upper()}"' if codec else ""
    files = _files(subject)
    imports = f"import glob\n\n{_IMPORT}" if files.startswith("sorted") else _IMPORT
    opening = f"files = {files}\ndataset = tf.data.TFRecordDataset(files{option})"
    if subject.files and "://" in subject.files[0] and not subject.files[0].startswith("gs://"):
        opening = f"{_NEEDS_A_PLUGIN}\n{opening}"
    if not subject.keys:
        return program(imports, f"{opening}\n{_SHOW}")
    return program(imports, *_parser(subject), f"{opening}\n{_MAP}\n{_SHOW}")


def _files(subject: Subject) -> str:
    """Python's glob, since TensorFlow's escapes special characters in another way."""
    pattern, files = subject.pattern, subject.files
    if pattern and len(files) > 1 and sorted(glob.glob(pattern)) == files:
        return f"sorted(glob.glob({literal(_path(pattern))}))"
    return list_of(list(map(_path, files)))


def _path(path: str) -> str | bytes:
    """TensorFlow takes a name that is not UTF-8 only as bytes."""
    return os.fsencode(path) if any("\ud800" <= char <= "\udfff" for char in path) else path


def _parser(subject: Subject) -> tuple[str, str]:
    """The tables of features, and the function that uses them."""
    context = {key.name: key for key in subject.keys if not key.sequence}
    lists = {_stored_name(key, subject): key for key in subject.keys if key.sequence}
    tables = ["# As the first records have them."] if subject.guessed else []
    tables.append(_table("FEATURES", context))
    if lists:
        tables.append(_table("SEQUENCES", lists))
        body = ["record, lists = tf.io.parse_single_sequence_example(payload, FEATURES, SEQUENCES)"]
        body += [
            f"record[{literal(key.name)}] = lists.pop({literal(name)})"
            for name, key in lists.items()
            if name != key.name
        ]
        body.append("record.update(lists)")
    else:
        body = ["record = tf.io.parse_single_example(payload, FEATURES)"]
    body += _decodings(subject.keys, subject)
    return "\n".join(tables), block("def parse(payload):", [*body, "return record"])


def _stored_name(key: Key, subject: Subject) -> str:
    name = key.name.removeprefix(_LIST_PREFIX)
    return name if subject.guessed and any(each.name == name for each in subject.keys) else key.name


def _table(name: str, keys: dict[str, Key]) -> str:
    entries = [f"{literal(stored)}: {feature(key)}," for stored, key in keys.items()]
    return block(f"{name} = {{", entries, "}") if entries else f"{name} = {{}}"


def _decodings(keys: list[Key], subject: Subject) -> list[str]:
    return list(filter(None, (decoding(key, key.name in subject.deep_images) for key in keys)))


def _from_generator(subject: Subject) -> str:
    specs = [f"{literal(key.name)}: {_spec(key)}," for key in subject.keys]
    decodings = _decodings(list(filter(is_encoded, subject.keys)), subject)
    lines = [
        f"records = rs.open({subject.source})",
        "dataset = tf.data.Dataset.from_generator(lambda: records, output_signature=SIGNATURE)",
    ]
    return program(
        f"import recstream as rs\n{_IMPORT}",
        block("SIGNATURE = {", specs, "}"),
        block("def parse(record):", [*decodings, "return record"]) if decodings else "",
        "\n".join([*lines, _MAP, _SHOW] if decodings else [*lines, _SHOW]),
    )


def _spec(key: Key) -> str:
    shape: list[int | None] | None = list(key.shape)
    if key.sequence:  # a list of no steps has no further dimensions
        shape = None if key.shape else [None]
    return f"tf.TensorSpec({shape}, tf.{'string' if key.is_blob else key.dtype})"
