"""Bytes: folders local and remote, sinks, sources and compression. Knows no dataset."""
