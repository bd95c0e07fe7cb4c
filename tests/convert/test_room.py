"""The check for free space, and the memory limit."""

import errno
import sys

import numpy as np
import pytest

from recstream import convert
from support.conversions import set_free_space
from support.errors import raises
from support.running import run, write

pytestmark = pytest.mark.usefixtures("quick_syncs")

NOISE = np.random.default_rng(0).integers(0, 256, (4000, 1000), np.uint8)


@pytest.mark.parametrize("format", ["tfrecord", "idx", "hdf5"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_it_refuses_only_what_clearly_cannot_fit(src, out, monkeypatch, format, compression):
    np.save(src / "x", NOISE)
    options = {"format": format, "compression": compression, "as_bytes": True}
    set_free_space(monkeypatch, 2_000_000)
    with pytest.raises(OSError, match=r"needs about [34]\.\d MB.* room for 2.0 MB") as refusal:
        convert.arrays(src, out, **options)
    assert refusal.value.errno == errno.ENOSPC and not out.parent.exists()
    set_free_space(monkeypatch, 4_300_000)
    convert.arrays(src, out, **options)


@pytest.mark.parametrize("heavy", [range(0, 9000, 3000), range(20)], ids=["spread", "first"])
def test_a_few_huge_records_do_not_bring_a_refusal(src, out, monkeypatch, heavy):
    write(src / "old.gz", [bytes(200_000 if n in heavy else 9) for n in range(9000)])
    set_free_space(monkeypatch, 200_000 * len(heavy) + 9000 * 26)
    assert convert.dataset(src / "old.gz", out).stats.records == 9000


def test_a_temporary_copy_counts_at_its_unpacked_size(src, out, monkeypatch):
    np.savez_compressed(src / "a", x=np.zeros((1000, 1000), np.uint8))
    write(src / "old.gz", [bytes(1000)] * 1000)
    set_free_space(monkeypatch, 500_000)
    for converter, name in ((convert.arrays, "a.npz"), (convert.dataset, "old.gz")):
        with raises(OSError, r"1\.0 MB for a temporary copy", errno=errno.ENOSPC):
            converter(src / name, out, seed=0, compression="gzip")
        converter(src / name, out.with_name(name[0]), shuffle=False, compression="gzip")


def test_resuming_a_complete_dataset_needs_no_room(src, out, monkeypatch):
    np.savez_compressed(src / "a", x=NOISE[:99])
    convert.arrays(src / "a.npz", out)
    set_free_space(monkeypatch, 0)
    assert convert.arrays(src / "a.npz", out, if_exists="resume").stats.resumed == 99


MEASURED = """
import re, zipfile
from recstream import convert

def status(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

os.chdir(sys.argv[1])
os.fsync = lambda descriptor: None
before = status("VmRSS")
rows = (20_000, 5000)
np.lib.format.open_memmap("c.npy", "w+", "u1", rows)
np.lib.format.open_memmap("f.npy", "w+", "u1", (100_000, 1000), fortran_order=True)
with zipfile.ZipFile("z.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    archive.write("c.npy")
options = dict(memory="8MB", compression="gzip", if_exists="overwrite", workers=2)
for source in ("f.npy", "c.npy", "z.npz"):
    convert.arrays(source, "a", as_bytes=True, **options)
convert.dataset("a", "b", seed=0, **options)
print(status("VmHWM") - before)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_shuffling_100_mb_stays_in_the_budget(tmp_path):
    assert int(run(MEASURED, tmp_path).stdout) < 8e6 + 32 * 2**20
