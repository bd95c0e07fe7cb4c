"""Stores each row of a table as a record, a column at a time. All here import pyarrow."""
