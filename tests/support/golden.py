"""The programs that wrote `tests/golden/v1`. Neither they nor those files may change."""

import contextlib
import sys
from pathlib import Path

import numpy as np

import recstream as rs
from recstream import _platform

COMMON = {
    "pixels": rs.Image("raw"),
    "label": rs.Label(["cat", "dog"]),
    "box": rs.Array("float32", 4),
}
RICH = {**COMMON, "name": "str", "exact": "float64", "steps": rs.Sequence("int16")}
DATASETS = {
    "plain.tfrecord": ({**RICH, "note": rs.Optional("bytes")}, {"index": True}),
    "zipped.tfrecord.gz": (RICH, {}),
    "plain": (COMMON, {"format": "idx"}),
    "zipped": (COMMON, {"format": "idx", "compression": "gzip"}),
    "plain.h5": (RICH, {}),
    "zipped.h5": (RICH, {"compression": "gzip"}),
}
COUNT, BAD, STOP = 6, 1, 4


def record(number, schema):
    values = {
        "pixels": np.full((2, 3), number, np.uint8),
        "label": 7 if number == BAD else number % 2,
        "box": np.arange(4, dtype=np.float32) / 4 + number,
        "name": f"é{number}",
        "exact": number / 3,
        "steps": list(range(number)),
        "note": b"\0" if number == 2 else None,
    }
    return {key: values[key] for key in schema}


def convert(folder, name, stop=None):
    """The compressed datasets take their inputs through `fn`, so that both ways are covered."""
    schema, options = DATASETS[name]
    options = {"shard_records": 3, "on_error": "skip", "metadata": {"v": 1}, **options}
    items = [(f"images/{number}.png", number) for number in range(stop or COUNT)]
    with rs.RecordWriter(folder / name, schema, if_exists="resume", **options) as writer:
        if name.startswith("zipped"):
            writer.write_many(items, lambda item: record(item[1], schema))
        else:
            writer.write_many(record(number, schema) for _, number in items)
        if stop:
            raise InterruptedError
    return writer


def replace_all_but(name):
    """A `replace` that stops a writer in the middle of publishing."""

    def replace(source, target, replace=_platform.replace):
        if name in target:
            raise InterruptedError
        replace(source, target)

    return replace


if __name__ == "__main__":
    for name in DATASETS:
        convert(Path(sys.argv[1], "complete"), name)
        with contextlib.suppress(InterruptedError):
            convert(Path(sys.argv[1], "interrupted"), name, STOP)
    _platform.replace = replace_all_but("00001-of")
    with contextlib.suppress(InterruptedError):
        convert(Path(sys.argv[1], "publishing"), "plain")
