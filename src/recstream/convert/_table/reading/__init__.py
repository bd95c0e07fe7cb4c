"""Reads table files of any kind as batches of rows. These modules import pyarrow."""
