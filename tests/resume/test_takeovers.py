"""A commit that its writer does not finish, on a disk, on a FUSE mount and in a store.

The old shards have the names and sizes of the new, so only their bytes tell them apart.
"""

import errno
import itertools
import shutil
from pathlib import Path

import pytest

import recstream as rs
from recstream import _platform
from recstream._commit import journal
from recstream._io import paths
from recstream._io.local import LocalFolder
from recstream._io.remote.bucket import Bucket
from support.meddling import later
from support.running import names, numbered, write
from support.systems import POSIX_ONLY

pytestmark = POSIX_ONLY
OLD, NEW = numbered(3, 10), numbered(3, 20)


@pytest.fixture(params=["disk", "mount", "store"])
def place(request, tmp_path, monkeypatch, objects):
    """Verifies every file in the way that large files are verified."""
    for module in ("proof", "commit", "staging"):
        monkeypatch.setattr(f"recstream._commit.{module}.ALWAYS_READ", 0)
    if request.param == "mount":
        monkeypatch.setattr(paths, "file_system_of", lambda path: "fuse")
    return "objects://bucket" if request.param == "store" else str(tmp_path)


class Steps:
    """Calls `act()` before one rename or removal among the final names."""

    def __init__(self, monkeypatch):
        self.left, self.act = -1, None
        monkeypatch.setattr(Bucket, "each", LocalFolder.each)  # so that calls have one order
        for kind, rename in ((LocalFolder, "rename"), (Bucket, "rename_proven")):
            for method in (rename, "remove"):
                monkeypatch.setattr(kind, method, self._watched(getattr(kind, method)))

    def _watched(self, method):
        def watched(folder, *names):
            if not all(name.startswith("_t.partial/") for name in names[:2]):
                self.left -= 1
                if self.left == -1:
                    self.act()
            return method(folder, *names)

        return watched


def job(path, records, if_exists):
    return write(path, records, shard_records=1, if_exists=if_exists)


def stop():
    raise OSError(errno.EIO, "stopped")


def cut_short(path, steps, number):
    """Returns whether an overwrite has that many steps."""
    job(path, OLD, "error")
    steps.left, steps.act = number, stop
    try:
        job(path, NEW, "overwrite")
    except OSError as error:
        assert "only its publishing is unfinished" in str(error)
        return True
    finally:
        steps.left = -1
    return False


def test_it_is_cut_short_and_then_loses_a_file(place, monkeypatch, sample):
    steps, trials = Steps(monkeypatch), 0
    cases = itertools.product(range(12), ["00000.data", "00002.data", "manifest"])
    for number, lost in sample(cases, kind=lambda case: case[1]):
        folder = paths.folder_at(out := f"{place}/{number}-{lost}")
        if not cut_short(f"{out}/t", steps, number) or not folder.size(f"_t.partial/{lost}"):
            continue
        folder.remove(f"_t.partial/{lost}")
        if not paths.is_url(out):  # as a copy of the whole folder would
            for name in filter(lambda name: name.startswith("t-"), folder.names()):
                later(Path(out, name))
        job(f"{out}/t", NEW, "resume")
        assert list(rs.open(f"{out}/t")) == NEW and len(folder.names()) == 4, (number, lost)
        trials += 1
    assert trials >= (18 if sample.full else 1)


@pytest.mark.parametrize("if_exists", ["error", "resume"])
def test_a_second_writer_starts_before_each_step(place, monkeypatch, if_exists):
    monkeypatch.setattr(_platform, "lock", lambda descriptor, shared: True)
    steps, outcomes = Steps(monkeypatch), set()
    for number in range(8):
        job(path := f"{place}/{number}/t", OLD, "error")

        def second(path=path):
            try:
                job(path, NEW, if_exists)
            except rs.ExistsError as error:
                assert "already exists" in str(error)

        # The takeover happens between two calls. A call in progress cannot be undone.
        steps.left, steps.act = number, lambda second=second: (second(), stop())
        with pytest.raises(OSError) as caught:
            job(path, NEW, "overwrite")
        outcomes.add("left to the other writer" in str(caught.value))
        assert list(rs.open(path)) == NEW and rs.verify(path).ok, number
    assert outcomes == {True}


def test_a_writer_that_has_been_taken_over_changes_nothing_more(place, monkeypatch):
    steps = Steps(monkeypatch)
    for number in range(7):
        folder = paths.folder_at(out := f"{place}/{number}")
        job(f"{out}/t", OLD, "error")

        def rival(folder=folder):
            for name in folder.names("_t.partial"):
                if name.startswith("owner-"):
                    folder.rename(f"_t.partial/{name}", "_t.partial/owner-rival")

        steps.left, steps.act = number, rival
        with pytest.raises(rs.DisturbedError, match="left to the other writer"):
            job(f"{out}/t", NEW, "overwrite")
        assert steps.left == -1
        assert job(f"{out}/t", NEW, "resume").stats.resumed == 3
        assert list(rs.open(f"{out}/t")) == NEW


@pytest.mark.parametrize("number", range(8))
@pytest.mark.parametrize("lost", ["the staging", "the manifest"])
def test_the_next_writer_puts_the_old_dataset_back_even_if_it_is_refused(
    tmp_path, monkeypatch, number, lost
):
    assert cut_short(tmp_path / "t", Steps(monkeypatch), number)
    if lost == "the staging":
        shutil.rmtree(tmp_path / "_t.partial")
    else:
        (tmp_path / "_t.partial/manifest").unlink()
    with pytest.raises(rs.ExistsError):
        rs.RecordWriter(tmp_path / "t")
    assert list(rs.open(tmp_path / "t")) == OLD and "_t.partial.replaced" not in names(tmp_path)


def test_a_merge_leaves_a_writers_shards_alone(tmp_path, monkeypatch):
    assert cut_short(tmp_path / "t", Steps(monkeypatch), 0)
    (tmp_path / "_t.partial/00002.data").unlink()
    with pytest.raises(rs.IncompleteError, match="not in parts"):
        rs.merge(tmp_path / "t")
    assert job(tmp_path / "t", NEW, "resume").stats.resumed == 2


def test_the_old_manifest_does_not_stand_in_for_a_lost_one(tmp_path, monkeypatch):
    """A commit of the first release records only its files' names."""
    steps = Steps(monkeypatch)
    for records in (OLD, NEW):
        write(tmp_path / "t", records, {"id": "int64"}, part=(0, 1), if_exists="overwrite")
        if records is OLD:
            rs.merge(tmp_path / "t")
    steps.left, steps.act = 0, stop
    with pytest.raises(OSError, match="merge again"):
        rs.merge(tmp_path / "t")
    entries = journal.decode((path := tmp_path / "_t.partial/journal").read_bytes())
    path.write_bytes(journal.encode([*entries[:-1], {"commit": entries[-1]["commit"]}]))
    (tmp_path / "_t.partial/manifest").unlink()
    rs.merge(tmp_path / "t")
    assert list(rs.open(tmp_path / "t")) == NEW


def test_with_no_room_to_move_the_old_files_they_are_removed(tmp_path, faults):
    def before(call, name):
        if (call, name) == ("replace", "t-00001-of-00003"):
            faults.heal()
            raise OSError(errno.ENOSPC, "No space left on device")

    job(tmp_path / "t", OLD, "error")
    faults.before = before
    job(tmp_path / "t", NEW, "overwrite")
    assert list(rs.open(tmp_path / "t")) == NEW and len(names(tmp_path)) == 4
