"""`recstream bench`: what the writer reaches on a file system, and how fast a dataset reads."""

from recstream._cli.bench.command import EXAMPLES, bench

__all__ = ["EXAMPLES", "bench"]
