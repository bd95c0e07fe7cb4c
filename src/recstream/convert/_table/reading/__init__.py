"""Reads the files of a table, of any kind, as batches of rows. All here import pyarrow."""
