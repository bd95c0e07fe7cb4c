"""Byte-level I/O: local and remote folders, sinks, sources and compression.

This package does not interpret datasets.
"""
