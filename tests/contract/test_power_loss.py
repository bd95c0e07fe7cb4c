"""The power fails after each system call. `kill -9` cannot test this: the page cache survives."""

import sys

import pytest

from support.jobs import convert, interrupt, prepare, published
from support.power import PowerLoss, check_recovery, restore, survive
from support.running import contents

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")


@pytest.mark.sweep(most=4)
@pytest.mark.parametrize("run", ["new", "overwrite", "resume"])
def test_at_every_step(tmp_path, monkeypatch, sample, format, run):
    assert survive(tmp_path, monkeypatch, format, run, sample=sample)


@pytest.mark.sweep(most=2)
def test_during_the_recovery_from_a_kill(tmp_path, monkeypatch, sample, format):
    """The killed writer's last steps are in the page cache alone when the next one starts."""
    convert(tmp_path / "clean", format, "error")
    new = contents(tmp_path / "clean")
    for step, name in sample(enumerate(["journal", "_t.partial", "out", "out", "out"]), 2):
        root = tmp_path / f"disk{step}"
        prepare(root / "out", format, "overwrite")
        old = published(root / "out")
        interrupt(root / "out", format, "overwrite", after=7)
        with monkeypatch.context() as patch:
            disk = PowerLoss(patch, root)
            passes = {"journal": 1, "_t.partial": 3, "out": step - 1}[name]

            def die(call, file, disk=disk, name=name, passes=passes):
                if (call, file) == ("fsync", name) and disk.syncs.count(name) == passes:
                    disk.fail_at(0, once=False)
                    raise OSError(5, "killed")

            disk.before = die
            try:
                with pytest.raises(OSError, match="killed"):
                    convert(root / "out", format, "resume")
                disk.heal()
                disk.trees.clear()
                convert(root / "out", format, "resume")
            finally:
                disk.stop()
        for number, tree in enumerate(sample(disk.trees, 2)):
            check_recovery(
                restore(tree, tmp_path / f"{step}-{number}") / "out", format, old, new, False
            )
