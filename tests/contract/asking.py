"""Questions that take more than one of a format's attributes."""

from recstream._fields.schema import Schema
from recstream.errors import SchemaError


def holds(can, field):
    try:
        can.check(Schema({"x": field}, can.traits).columns)
    except SchemaError:
        return False
    return True


def is_indexable(can, compression):
    return compression is None or not can.compresses_files
