"""A dataset that training code builds on first use. Run it as: python cache.py FOLDER"""

import errno
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import recstream as rs


def cached(
    path: Path, items: Sequence[Any], load: Callable[[Any], Any], version: str
) -> rs.Dataset:
    """Builds the dataset, finishes it, or finds it done. Any number of processes may call this.

    Change `version` whenever `items` or `load` change: the old cache is then refused.
    """
    options = {"checkpoint_seconds": 30, "total": len(items), "metadata": {"version": version}}
    while True:
        try:
            with rs.RecordWriter(path, if_exists="resume", **options) as writer:
                writer.write_many(items[writer.fast_forward() :], load)
            return rs.open(path)
        except FileExistsError as error:
            if error.errno != errno.EBUSY:
                raise
            time.sleep(1)  # another process is building the cache


def features(number: int) -> dict[str, Any]:
    return {"id": number, "features": np.random.default_rng(number).random(64)}


if __name__ == "__main__":
    dataset = cached(Path(sys.argv[1], "features.h5"), range(1000), features, version="1")
    print(f"{len(dataset)} records, the last with id {dataset[-1]['id']}")
