"""The program that wrote a folder of `tests/golden/v2` for each of these. Neither may change.

Each dataset has one finished addition, and one that stopped with a finished shard and a checkpoint.
"""

import contextlib
import sys
from pathlib import Path

import recstream as rs
from support.golden import RICH, record

OPTIONAL = {**RICH, "note": rs.Optional("bytes")}
TOKENS = {"steps": rs.Array("int16", (None,))}
DATASETS = {
    "plain.tar": (OPTIONAL, {"for_readers": ["wids", "energon", "dali", "huggingface"]}),
    "zipped.tar.gz": (OPTIONAL, {}),
    "a.parquet": (OPTIONAL, {}),
    "zipped.array_record": (OPTIONAL, {"compression": "zstd"}),
    "tokens": (TOKENS, {"format": "megatron"}),
}
NUMBERS, STOP = list(range(2, 9)), 3


def write(path, stop=False):
    schema, options = DATASETS[path.name]
    options = {"if_exists": "append", "shard_records": 2, "checkpoint_seconds": 30, **options}
    for name, numbers in [("first", NUMBERS[:2]), ("second", NUMBERS[2:])]:
        with rs.RecordWriter(path, schema, append_id=name, **options) as writer:
            writer.write_many(record(n, schema) for n in numbers[: STOP if stop else None])
            if stop and name == "second":
                raise InterruptedError
    return writer


if __name__ == "__main__":
    for name in DATASETS:
        with contextlib.suppress(InterruptedError):
            write(Path(sys.argv[1], name, name), stop=True)
