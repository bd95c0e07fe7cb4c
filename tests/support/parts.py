"""The job of `support.jobs`, in parts. `place` is a folder or a URL."""

import pytest

import recstream as rs
from support.fitting import fit_schema, id_of
from support.jobs import inputs, options_for

SCHEMA = {"label": "uint8", "pixels": rs.Array("uint8", (2, 3))}
# Each share starts at a multiple of 4, so that the same inputs are bad as in a single run.
SHARES = [range(8), range(0), range(8, 12)]


def writer_of(place, number, format="tfrecord", shares=SHARES, schema=SCHEMA, **options):
    options = {"shard_records": 3, "on_error": "skip", **options_for(format), **options}
    return rs.RecordWriter(
        f"{place}/t", fit_schema(format, schema), part=(number, len(shares)), **options
    )


def write_part(place, number, format="tfrecord", shift=0, shares=SHARES, **options):
    with writer_of(place, number, format, shares, **options) as writer:
        writer.write_many(inputs(len(shares[number]), shares[number].start + shift, format))
    return writer


def interrupt_part(place, number, format="tfrecord", shift=0, **options):
    with pytest.raises(KeyError), writer_of(place, number, format, **options) as writer:
        writer.write_many(inputs(6, SHARES[number].start + shift, format))
        raise KeyError


def write_parts(place, format="tfrecord", **options):
    return [write_part(place, number, format, **options) for number in range(len(SHARES))]


def write_and_merge(place, format="tfrecord", **options):
    write_parts(place, format, **options)
    return rs.merge(f"{place}/t")


def labels(place):
    return [id_of(record, "label") for record in rs.open(f"{place}/t")]


def expected(shift=0):
    return [number + shift for number in range(12) if number % 4 != 1]
