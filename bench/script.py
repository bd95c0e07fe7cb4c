"""What the benchmarks that run as scripts share: timing in turns, and choosing cases."""

import argparse
import os
import statistics
import sys
import tempfile
import time

from disk import output_root


def medians(ways, rounds, name="data", between=lambda: None):
    """Each one's seconds, given `name` in a new folder. They take turns, after an untimed round."""
    times = {title: [] for title in ways}
    for _ in range(rounds + 1):
        for title, run in ways.items():
            with tempfile.TemporaryDirectory(dir=output_root()) as folder:
                start = time.perf_counter()
                run(os.path.join(folder, name))
                times[title].append(time.perf_counter() - start)
            between()
    return {title: statistics.median(each[1:]) for title, each in times.items()}


def main(description, *functions):
    """Runs those that the command line names, or all. One returns true if it misses its target."""
    cases = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    missed = [name for name in parser.parse_args().cases or cases if cases[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
