"""Peak resident memory, in a new process, against `memory` + 32 MiB + one record."""

import pytest

from support.memory import LINUX_ONLY, check_bounded
from support.sweeps import slow_but

pytestmark = LINUX_ONLY


SLOW_FIRST = """
    slow_disk(0.002)
    def load(number):
        time.sleep(0 if number else 1)
        return {"x": noise}
    writer.write_many(range(100), load)
"""

CASES = {
    "results waiting behind a slow first one": ("{'x': 'bytes'}, workers=8", SLOW_FIRST, 100, 4e6),
    "arrays from a producer faster than the encoders": (
        "{'x': rs.Image('png')}, workers=8",
        "slow_disk(0.002); [writer.write({'x': noise}) for _ in range(40)]",
        40,
        16e6,
    ),
    "many workers, each with a heap": (
        "{'x': rs.Image('raw', max_side=900)}, workers=8",
        "writer.write_many([{'x': simplejpeg.encode_jpeg(np.zeros((1500, 1500, 3), 'u1'))}] * 24)",
        24,
        20e6,
    ),
    "200 MB into one shard": ("None", "writer.write_many([bytes(1000)] * 200_000)", 200_000, 0),
    "the same, compressed": (
        "compression='gzip', workers=8",
        "writer.write_many([noise[:50]] * 2000)",
        2000,
        0,
    ),
    "records larger than the budget": (
        "None",
        "slow_disk(0.05); writer.write_many([bytes(60_000_000)] * 4)",
        4,
        60e6,
    ),
    "text that is not ASCII": ("{'x': 'str'}", "writer.write_batch({'x': texts})", 3000, 0),
    "a batch larger than the budget": (
        "{'x': rs.Array('float32', 1000)}",
        "writer.write_batch({'x': np.broadcast_to(1.0, (50_000, 1000))})",
        50_000,
        0,
    ),
    "large rejected records": (
        "{'x': 'bytes', 'y': 'uint8'}, on_error='skip'",
        "import gc; gc.disable(); [writer.write({'x': noise.copy(), 'y': -n}) for n in range(60)]",
        1,
        8e6,
    ),
}
QUICK = ["200 MB into one shard", "the same, compressed", "a batch larger than the budget"]


@pytest.mark.sweep(most=2)
@pytest.mark.parametrize("case", slow_but(CASES, QUICK))
def test_bounded(tmp_path, case):
    check_bounded(tmp_path / "t", *CASES[case])
