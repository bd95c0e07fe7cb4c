"""The power fails after each system call. `kill -9` keeps the page cache, so cannot show this."""

import sys

import pytest

import recstream as rs
from support.jobs import EVERY_FORMAT, convert, interrupt, prepare, published
from support.power import PowerLoss, restore
from support.running import contents

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="uses /proc"),
    pytest.mark.usefixtures("quick_syncs"),
]


def survive(tmp_path, monkeypatch, format, run, ignored=None, sample=list):
    """Returns the names that the run synced, in order."""
    convert(tmp_path / "clean", format, "error")
    new = contents(tmp_path / "clean")
    root = tmp_path / "disk"
    root.mkdir()
    if_exists = prepare(root / "out", format, run)
    old = published(root / "out")
    with monkeypatch.context() as patch:
        disk = PowerLoss(patch, root)
        disk.ignored = ignored
        try:
            convert(root / "out", format, if_exists)
            after_close = disk.possible()
        finally:
            disk.stop()
    for number, tree in enumerate([*after_close, *sample(disk.trees)]):
        check(restore(tree, tmp_path / str(number)) / "out", format, old, new, tree in after_close)
    return disk.syncs


def check(folder, format, old, new, closed):
    left = published(folder)
    assert left.items() <= old.items() or left.items() <= new.items(), "a mixture, or a torn file"
    assert left in (old, new) or "_t.manifest.json" not in left, "a manifest without its files"
    if rs.is_complete(folder / "t"):
        assert left == new or (left == old and not closed)
    else:
        assert not closed, "close had returned"
        with pytest.raises((rs.IncompleteError, FileNotFoundError)):
            rs.open(folder / "t")
    try:
        convert(folder, format, "resume")
    except rs.ExistsError:
        assert left == old and not (folder / "_t.partial/journal").exists(), "resume refuses"
    else:
        assert contents(folder) == new


@pytest.mark.sweep
@EVERY_FORMAT
@pytest.mark.parametrize("run", ["new", "overwrite", "resume"])
def test_at_every_step(tmp_path, monkeypatch, sample, format, run):
    assert survive(tmp_path, monkeypatch, format, run, sample=sample)


@pytest.mark.sweep
@EVERY_FORMAT
def test_during_the_recovery_from_a_kill(tmp_path, monkeypatch, sample, format):
    """The killed writer's last steps are in the page cache alone when the next one starts."""
    convert(tmp_path / "clean", format, "error")
    new = contents(tmp_path / "clean")
    for step, name in enumerate(["journal", "_t.partial", "out", "out", "out"]):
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
            check(restore(tree, tmp_path / f"{step}-{number}") / "out", format, old, new, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "name", "which"),
    [
        ("new", "disk", 0),  # the output's folder, newly made
        ("new", "00000.data", 0),
        ("new", "rejects", -1),
        ("new", "manifest", 0),
        ("new", "journal", -1),  # the commit
        ("new", "_t.index", 0),
        ("new", "out", -2),  # the renamed files
        ("new", "out", -1),  # the renamed manifest
        ("overwrite", "out", 2),  # the old manifest's removal
        ("overwrite", "out", 3),  # the old files' removal
    ],
)
def test_without_any_one_of_these_syncs_it_fails(tmp_path, monkeypatch, run, name, which):
    format = "tfrecord" if run == "new" else "hdf5"  # making an index folder syncs once more
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "check", lambda *arguments: None)
        syncs = survive(tmp_path / "listed", monkeypatch, format, run)
    ignored = [number for number, synced in enumerate(syncs) if synced == name][which]
    with pytest.raises((AssertionError, rs.CorruptDataError, pytest.fail.Exception)):
        survive(tmp_path / "broken", monkeypatch, format, run, ignored)
