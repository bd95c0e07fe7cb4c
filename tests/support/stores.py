"""What the tests write to the store of the `objects` fixture."""

import numpy as np

import recstream as rs
from support.jobs import inputs, options_for

URL = "objects://bucket/out"
SCHEMA = {"id": "int32", "x": rs.Array("uint8", 3000)}


def rows(count=300):
    random = np.random.default_rng(0)
    return [{"id": n, "x": random.integers(0, 256, 3000, np.uint8)} for n in range(count)]


def convert(place, spool, format, if_exists, start=0, count=7, stop=False):
    options = {"shard_records": 2, "on_error": "skip", "spool_dir": spool, **options_for(format)}
    with rs.RecordWriter(f"{place}/t", if_exists=if_exists, **options) as writer:
        writer.attach("notes.txt", f"from {start}")
        writer.write_many(inputs(count, start, format))
        if stop:
            raise KeyError
    return writer


def final(objects):
    return {name: data for name, data in objects.below("out").items() if ".partial" not in name}
