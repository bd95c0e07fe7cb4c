"""Sweeps try every case. `make test` runs a seeded sample of each, and `make sweeps` all of it.

| A sweep is a test that       | `make test` runs                                           |
|------------------------------|------------------------------------------------------------|
| has the `sample` fixture     | the cases of its loop that `sample` picks                  |
| is marked `sweep`            | enough of its parameter sets to use every value once       |
| is marked `sweep(most=2)`    | the same, but no more than two                             |
| is marked `slow`             | nothing. One `pytest.param` may have the mark.             |
| is a property of Hypothesis  | a quarter of the default, or of `examples`                 |
"""

import random
from collections import defaultdict

import pytest
from hypothesis import is_hypothesis_test, settings


class Sample:
    """Picks a sample of a loop's cases, or all if `full`. A test always gets the same sample."""

    def __init__(self, seed, full):
        self.full = full
        self._random = random.Random(seed)

    def __call__(self, cases, count=8, kind=lambda case: None):
        """Returns, in order, one case from each of `count` equal ranges and one of each `kind`."""
        cases = list(cases)
        if self.full or len(cases) <= count:
            return cases
        edges = [number * len(cases) // count for number in range(count + 1)]
        picked = set(map(self._random.randrange, edges, edges[1:]))
        for number in self._random.sample(range(len(cases)), len(cases)):
            if all(kind(cases[number]) != kind(cases[other]) for other in picked):
                picked.add(number)
        return [cases[number] for number in sorted(picked)]


def slow_but(cases, quick):
    """Returns the cases as parameters, and marks as `slow` those that are not in `quick`."""
    return [case if case in quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]


def examples(count):
    """Returns Hypothesis settings for `count` examples with --full, and a quarter without."""
    return settings(max_examples=count * settings().max_examples // 100)


def is_sweep(item):
    return (
        "sample" in item.fixturenames
        or item.get_closest_marker("slow") is not None
        or is_hypothesis_test(item.obj)
    )


def left_out(items):
    """Returns the tests that are left out of a run without --full."""
    dropped, families = set(), defaultdict(list)
    for item in items:
        if item.get_closest_marker("slow"):
            dropped.add(item)
        elif item.get_closest_marker("sweep") and hasattr(item, "callspec"):
            families[item.nodeid.partition("[")[0]].append(item)
    for name, family in families.items():
        random.Random(name).shuffle(family)
        unused = set().union(*map(_values, family))
        spare = len(family) - family[0].get_closest_marker("sweep").kwargs.get("most", len(family))
        while unused and len(family) > spare:
            family.remove(best := max(family, key=lambda item: len(_values(item) & unused)))
            unused -= _values(best)
        dropped.update(family)
    return dropped


def _values(item):
    return {(name, id(value)) for name, value in item.callspec.params.items()}
