"""Times contenders in alternation, so that changes in the machine's load affect them all."""

import ctypes
import gc
import os
import shutil
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from disk import plain_writers
from memory import reset_peak, resident


@dataclass
class Outcome:
    """The measurements of one contender. `path` is its output from an untimed first round."""

    path: str
    size: int
    growth: int  # bytes by which peak resident memory grew in the first round
    times: list[float] = field(default_factory=list)

    @property
    def seconds(self):
        return statistics.median(self.times)


class Race:
    """Compares contenders. A contender is a function that writes and syncs a given path."""

    def __init__(self, benchmark, root, rounds):
        self._benchmark = benchmark
        self._root = Path(root)
        self._rounds = rounds

    def run(self, ours, *, name="data.tfrecord", disk=True, **others):
        """Returns each contender's `Outcome`, by name.

        With `disk`, plain writes of the same number of bytes are timed too. pytest-benchmark times
        `ours`, and the other contenders run before each of its rounds.
        """
        outcomes = {"ours": self._first_round("ours", ours, name)}
        if disk:
            others |= plain_writers(outcomes["ours"].size)
        for title, write in others.items():
            outcomes[title] = self._first_round(title, write, name)

        def run_others():
            for title, write in others.items():
                path = self._fresh("timed", name)
                start = time.perf_counter()
                write(path)
                outcomes[title].times.append(time.perf_counter() - start)
            return (self._fresh("timed", name),), {}

        self._benchmark.pedantic(ours, setup=run_others, rounds=self._rounds)
        outcomes["ours"].times = list(self._benchmark.stats.stats.data)
        if disk:
            plain = [outcomes[title] for title in ("buffered", "direct") if title in outcomes]
            outcomes["disk"] = min(plain, key=lambda outcome: outcome.seconds)
        return outcomes

    def _first_round(self, title, write, name):
        path = self._fresh(title, name)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # reusing freed memory would hide the growth
        before = reset_peak()
        write(path)
        growth = max(0, resident("VmHWM") - before)
        files = [file for file in Path(path).parent.iterdir() if not file.name.startswith("_")]
        return Outcome(path, sum(file.stat().st_size for file in files), growth)

    def _fresh(self, title, name):
        folder = self._root / title
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        os.sync()
        return str(folder / name)
