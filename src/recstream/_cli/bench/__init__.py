"""`recstream bench`: what a file system takes, and what the writer reaches on it."""

from recstream._cli.bench.command import EXAMPLES, bench

__all__ = ["EXAMPLES", "bench"]
