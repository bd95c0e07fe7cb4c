"""A small conversion with bad inputs among its data, to interrupt and to resume."""

import numpy as np
import pytest

import recstream as rs
from recstream._formats import FORMATS
from support.fitting import fit
from support.running import contents

EVERY_FORMAT = pytest.mark.parametrize("format", list(FORMATS))


def options_for(format):
    """Turns on the index if the format has one, and compression if it has a file per column."""
    can = FORMATS[format]
    compression = can.compressions[0] if can.file_per_column and can.compressions else None
    return {"format": format, "index": can.indexed, "compression": compression}


def inputs(count, start=0, format=None):
    """Yields records, of which every fourth is bad, starting with the second."""
    for number in range(count):
        label = "bad" if number % 4 == 1 else start + number
        yield fit(format, {"pixels": np.full((2, 3), start + number, np.uint8), "label": label})


def convert(folder, format, if_exists, start=0, count=7, **options):
    options = {"shard_records": 2, "on_error": "skip", **options_for(format), **options}
    with rs.RecordWriter(f"{folder}/t", if_exists=if_exists, **options) as writer:
        for record in inputs(count, start, format):
            writer.write(record)
    return writer


def interrupt(folder, format, if_exists, after, start=0, **options):
    options = {"shard_records": 2, "on_error": "skip", **options_for(format), **options}
    writer = rs.RecordWriter(f"{folder}/t", if_exists=if_exists, **options)
    with pytest.raises(KeyError), writer:
        writer.write_many(inputs(after, start, format))
        raise KeyError


def prepare(folder, format, run):
    """Sets up `folder` for a new, overwriting or resumed run. Returns the run's `if_exists`."""
    if run == "overwrite":
        convert(folder, format, "error", start=100, count=8, shard_records=3)
    if run == "resume":
        interrupt(folder, format, "error", after=4)
    return "error" if run == "new" else run


def stopped(path, feed, schema=None, **options):
    """Runs `feed(writer)`, and then ends the writer with an exception."""
    with pytest.raises(_Stop), rs.RecordWriter(path, schema, **options) as writer:
        feed(writer)
        raise _Stop


class _Stop(Exception):
    pass


def by_write(writer, records):
    for record in records:
        writer.write(record)


def by_fn(writer, records):
    writer.write_many(range(len(records)), records.__getitem__)


def by_items(writer, records):
    writer.write_many(records, dict)


def by_batch(writer, records):
    for start in range(0, len(records), 5):
        some = records[start : start + 5]
        writer.write_batch({key: [record[key] for record in some] for key in some[0]})


def published(folder):
    return {name: data for name, data in contents(folder).items() if ".partial" not in name}
