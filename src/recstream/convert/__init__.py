"""Converters from the ways that datasets are distributed. Each is also a command."""

from recstream.convert._images import images

__all__ = ["images"]
