"""The same inputs give the same bytes, however they are handed over."""

import numpy as np
import pytest

import recstream as rs
from support.fitting import holds_several
from support.running import contents

SETTINGS = [(workers, memory) for workers in (1, 2, 8) for memory in ("8MB", "256MB")]
COUNT = 9000


@pytest.mark.sweep(most=4)
def test_workers_memory_flushes_and_batching_change_no_byte(tmp_path, sample, can, kind):
    pixels = np.random.default_rng(0).integers(0, 9, (COUNT, 28, 28), np.uint8)
    columns = {"images": pixels, "labels": pixels[:, 0, 0], "weights": pixels[:, 1] / 3}
    if can.holds("str"):
        columns["name"] = ["x" * (n % 300) for n in range(COUNT)]
    if not holds_several(can):
        rows = pixels.reshape(COUNT, -1)
        columns = {"tokens": [row[: 784 - n % 50] for n, row in enumerate(rows)]}

    def record(number):
        return {key: column[number] for key, column in columns.items()}

    outputs = []
    for number, (workers, memory) in sample(enumerate(SETTINGS), 2):
        path, cut = tmp_path / str(number) / "t", 1 + 701 * number
        with rs.RecordWriter(
            path, workers=workers, memory=memory, shard_size="6MB", **kind
        ) as writer:
            for each in range(cut // 3):
                writer.write(record(each))
            writer.write_many(map(record, range(cut // 3, cut // 2)))
            writer.write_many(range(cut // 2, cut), record)
            writer.flush()
            writer.write_batch({key: column[cut:] for key, column in columns.items()})
        outputs.append(contents(path.parent))
    assert all(output == outputs[0] for output in outputs)
    assert writer.stats.shards >= 2
