"""Arrow tables: a batch must encode to the same bytes as its rows do one by one.

An input is a recipe for a format, a schema, some rows and their Arrow layout. It may also change
one offset just before the compiled code receives it.
"""

import threading
from unittest import mock

import numpy as np
import pyarrow as pa

import recstream as rs
from recstream._core.block import Block
from recstream._core.columnar import Blobs, Lists, Sparse
from recstream._core.intake import Intake, Rows
from recstream._failures import BadValue
from recstream._fields import batch
from recstream._fields.tables import columns_in
from recstream._formats import FORMATS
from recstream._writer.binding import Binding
from targets import recipes
from targets.recipes import Kind, Recipe

_BLOBS = {
    "str": [pa.string(), pa.large_string(), pa.string_view()],
    "bytes": [pa.binary(), pa.large_binary(), pa.binary_view()],
}
_LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
_WRONG_OFFSETS = [-(2**63), -1, 0, 1, 2, 3, 5, 9, 100, 2**31, 2**62, 2**63 - 1]


class _Collector(Intake):
    """Gives each record a block of exactly its size, so that ASan sees any overrun."""

    def __init__(self):
        self.turn, self.blocks = threading.RLock(), []

    def exchange(self, size):
        self.blocks.append(block := Block(size))
        self.block = block

    def refuse(self, problem, record=None):
        raise problem

    def records(self):
        return [bytes(each.view(n, n + 1)) for each in self.blocks for n in range(each.count)]


def seeds():
    return recipes.random_inputs(150, 300)


def check(data):
    recipe = Recipe(data)
    format, nesting = FORMATS[recipe.one_of(recipes.FORMATS[:6])], recipe.below(4)
    kinds = {name: Kind.chosen(recipe) for name in "ab"[: 1 + recipe.below(2)]}
    kind = pa.struct({name: _arrow_type(each, recipe) for name, each in kinds.items()})
    skipped, split, is_hostile = recipe.below(3), recipe.below(8), recipe.one_in(3)
    damage = recipe.below(8), recipe.below(16), recipe.one_of(_WRONG_OFFSETS)

    def row():
        return {name: each.value(recipe) for name, each in kinds.items()}

    try:
        fields, count = {name: each.field() for name, each in kinds.items()}, 1 + recipe.below(5)
        if nesting == 3:
            fields, kind = {"g": rs.Sequence(fields)}, pa.struct({"g": pa.list_(kind)})
            rows = [{"g": [row() for _ in range(recipe.below(3))]} for _ in range(skipped + count)]
        elif nesting == 2:
            fields, kind = {"g": fields}, pa.struct({"g": kind})
            rows = [{"g": row()} for _ in range(skipped + count)]
        else:
            rows = [row() for _ in range(skipped + count)]
        binding = Binding(format, fields)
    except rs.SchemaError:  # the format cannot store such a field
        return
    whole = pa.RecordBatch.from_struct_array(pa.array(rows, kind)).slice(skipped)
    table = pa.Table.from_batches([whole.slice(0, min(split, count)), whole.slice(split)])

    if is_hostile:
        with mock.patch.object(batch, "Rows", lambda *given: _with_damage(*given, *damage)):
            try:
                _as_a_batch(table, binding)
            except BadValue:
                pass
            except SystemError as error:  # the compiled code has noticed
                assert "is not plain" in str(error) or "wrong length" in str(error)
        return
    try:
        expected = [bytes(binding.encoder.pack(row, lambda size: None)) for row in rows[skipped:]]
    except BadValue:
        expected = None
    try:
        found = _as_a_batch(table, binding)
    except BadValue:
        found = None
    assert found == expected


def _arrow_type(kind, recipe):
    if kind.is_blob:
        found = recipe.one_of(_BLOBS[kind.dtype])
        if recipe.one_in(4):
            found = pa.dictionary(pa.int16(), _BLOBS[kind.dtype][0])
    else:
        found = pa.from_numpy_dtype(np.dtype(kind.dtype))
    for length in (*reversed(kind.shape), *[None] * kind.sequence):
        is_fixed = length and recipe.one_in(2)
        found = pa.list_(found, length) if is_fixed else recipe.one_of(_LISTS)(found)
    return found


def _as_a_batch(table, binding):
    """Does what `write_batch` does, without its threads and files."""
    collector, schema, encoder = _Collector(), binding.schema, binding.encoder
    collector.encoder = encoder
    for chunk in batch.Batch(columns_in(table)).chunks(schema):
        if found := chunk.first_problem(schema, encoder):
            raise found[1]
        if rows := chunk.for_core(schema, encoder):
            collector.add_rows(rows)
        else:
            for record in chunk.records():
                collector.add(record)
    return collector.records()


def _with_damage(encoder, columns, count, which, place, offset):
    """Builds `Rows` after changing one offset, or one flag that says whether a row is present."""
    columns, layers = list(columns), []
    for column in columns:
        while isinstance(column, (Blobs, Lists, Sparse)):
            layers.append(column)
            column = getattr(column, "values", None)
    if not layers:
        return Rows(encoder, columns, count)
    layer = layers[which % len(layers)]
    name = "present" if isinstance(layer, Sparse) else "offsets"
    changed = getattr(layer, name).copy()
    changed[place % len(changed)] = offset
    with mock.patch.object(layer, name, changed):
        return Rows(encoder, columns, count)
