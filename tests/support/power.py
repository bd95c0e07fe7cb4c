"""Works out what a disk could hold if the power failed now."""

import os
import random
import stat

from support.faults import LOOKS, Faults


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
