"""Checks that combine several of a format's attributes, and a writer that uses those checks."""

import pytest

import recstream as rs
from recstream._fields.schema import Schema
from recstream.errors import SchemaError
from support import running
from support.fitting import fit_all, fit_schema, holds_several


def holds(can, field):
    try:
        can.check(Schema({"x": field}, can.traits).columns)
    except SchemaError:
        return False
    return True


def holds_images(can):
    return holds(can, rs.Image("raw", size=(6, 8), mode="RGB"))


SEVERAL_FIELDS = pytest.mark.formats(that=holds_several)
IMAGES = pytest.mark.formats(that=holds_images)


def write(path, records, schema=None, **options):
    """Writes the records in a form that the format can hold. See `support.fitting`."""
    format = options.get("format", "").lower() or None
    return running.write(path, fit_all(format, records), fit_schema(format, schema), **options)


def is_indexable(can, compression):
    return compression is None or not can.compresses_files
