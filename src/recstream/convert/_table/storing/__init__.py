"""Stores each row of a table as a record, working by column. These modules import pyarrow."""
