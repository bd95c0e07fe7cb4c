"""Parquet. pyarrow encodes and decodes the pages."""
