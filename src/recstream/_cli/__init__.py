"""The `recstream` command."""

from recstream._cli.app import main

__all__ = ["main"]
