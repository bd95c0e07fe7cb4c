"""Helpers for the benchmarks that run as scripts: alternating timed runs, and choosing cases."""

import argparse
import os
import statistics
import sys
import tempfile
import time

from disk import output_root


def medians(ways, rounds, name="data", between=lambda: None):
    """Returns the median seconds of each function in `ways`, by title.

    The functions run in alternation, after an untimed round. Each call is given the path `name` in
    a new folder.
    """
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
    """Runs the functions named on the command line, or all of them.

    A function returns true if it misses its target, and the script then exits with 1.
    """
    cases = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    missed = [name for name in parser.parse_args().cases or cases if cases[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
