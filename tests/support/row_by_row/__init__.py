"""Reads a plain table row by row, with Python's `csv` and `json`: the oracle of `convert.table`."""

from collections import defaultdict
from types import SimpleNamespace

import recstream as rs
from recstream._formats import DEFAULT
from support.row_by_row.column_types import JsonColumnType, TextColumnType
from support.row_by_row.csv_table import CsvTable
from support.row_by_row.json_lines import JsonLines
from support.row_by_row.marks import check_marks


def read(path):
    """What TFRecord should get: the `schema`, `records` and `rejects`, and some of the `notes`."""
    table = JsonLines(path) if path.suffix == ".jsonl" else CsvTable(path)
    rows = list(table.rows())
    sound = [row for row in rows if not row.problem]
    columns = defaultdict(TextColumnType if table.is_text else JsonColumnType)
    for row in sound:
        for name, cell in row.cells.items():
            columns[name].see([cell], [row.line])
    marks = {name: column.marks for name, column in columns.items() if column.kind is float}
    notes, schema = table.notes() + check_marks(table, marks), {}
    for name, column in columns.items():
        field = column.dtype(DEFAULT)
        field = rs.Array(field, column.shape) if column.shape else field
        schema[name] = rs.Optional(field) if column.has_gaps(len(sound)) else field
        notes += [f"column {name!r} is text: {note}"] if (note := column.note()) else []
    readers = {name: column.reader() for name, column in columns.items()}
    records = [{name: read(row.cells.get(name)) for name, read in readers.items()} for row in sound]
    rejects = [f"line {row.line}: {row.problem}" for row in rows if row.problem]
    return SimpleNamespace(schema=schema, records=records, rejects=rejects, notes=notes)
