"""`recstream bench`: measures write speed on a file system, or the read speed of a dataset."""

from recstream._cli.bench.command import EXAMPLES, bench

__all__ = ["EXAMPLES", "bench"]
