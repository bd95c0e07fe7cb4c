"""Works out what a disk could hold if the power failed now, and checks recovery from that."""

import os
import random
import stat

import pytest

import recstream as rs
from support.faults import LOOKS, Faults
from support.jobs import convert, prepare, published
from support.running import contents


class PowerLoss(Faults):
    """After each system call under `root`, adds the trees that a power loss could leave.

    Only `fsync` is trusted: a file's for its bytes, and a folder's for its own entries. Of the
    entries that changed since, a tree has none, all, or those that a seeded coin picks.
    """

    def __init__(self, monkeypatch, root):
        super().__init__(monkeypatch)
        self.trees = {}  # an ordered set
        self.ignored = None  # the number of a sync that does nothing
        self.syncs = []  # the names that were synced
        self._root = root
        self._held = {}  # a descriptor for each inode, so that its number is not reused
        self._synced = {}  # by inode: bytes, or a folder's entries
        self._coin = random.Random(0)
        self._watching = True
        for path in [root, *root.rglob("*")]:
            self._sync(self._inode(path))

    def perform(self, call, real, *arguments):
        result = real(*arguments)
        if self._watching and call == "fsync":
            if len(self.syncs) != self.ignored:
                self._sync(self._inode(f"/proc/self/fd/{arguments[0]}"))
            self.syncs.append(self.log[-1][1])
        if self._watching and (call == "open" or call not in LOOKS):
            self.trees |= dict.fromkeys(self.possible())
        return result

    def possible(self):
        root = self._inode(self._root)
        odds = (0, 1, 0.5, 0.5)
        return [tuple(self._tree(root, "", chance)) for chance in odds]

    def stop(self):
        self._watching = False
        while self._held:
            os.close(self._held.popitem()[1])

    def _inode(self, path):
        inode = os.stat(path).st_ino
        if inode not in self._held:
            self._held[inode] = os.open(path, os.O_RDONLY)
        return inode

    def _is_folder(self, inode):
        return stat.S_ISDIR(os.fstat(self._held[inode]).st_mode)

    def _entries(self, inode):
        folder = f"/proc/self/fd/{self._held[inode]}"
        return {name: self._inode(f"{folder}/{name}") for name in os.listdir(folder)}

    def _sync(self, inode):
        is_folder = self._is_folder(inode)
        data = self._entries(inode) if is_folder else os.pread(self._held[inode], 2**24, 0)
        self._synced[inode] = data

    def _tree(self, inode, prefix, chance):
        synced, now = self._synced.get(inode, {}), self._entries(inode)
        for name in sorted(synced.keys() | now.keys()):
            entry = (now if self._coin.random() < chance else synced).get(name)
            if entry is not None and self._is_folder(entry):
                yield prefix + name, None
                yield from self._tree(entry, f"{prefix}{name}/", chance)
            elif entry is not None:
                yield prefix + name, self._synced.get(entry, b"")


def restore(tree, root):
    root.mkdir()
    for name, data in tree:
        (root / name).mkdir() if data is None else (root / name).write_bytes(data)
    return root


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
        check_recovery(
            restore(tree, tmp_path / str(number)) / "out", format, old, new, tree in after_close
        )
    return disk.syncs


def check_recovery(folder, format, old, new, closed):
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
