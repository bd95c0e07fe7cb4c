"""The simulated power loss of tests/contract notices a missing sync."""

import sys
from types import SimpleNamespace

import pytest

import recstream as rs
from recstream._io.local import LocalFile
from support import power
from support.power import survive

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")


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
        patch.setattr(power, "check_recovery", lambda *arguments: None)
        syncs = survive(tmp_path / "listed", monkeypatch, format, run)
    ignored = [number for number, synced in enumerate(syncs) if synced == name][which]
    with pytest.raises((AssertionError, rs.CorruptDataError, pytest.fail.Exception)):
        survive(tmp_path / "broken", monkeypatch, format, run, ignored)


@pytest.mark.parametrize("seconds", [None, 60])
def test_a_long_file_is_synced_ahead_of_its_checkpoint(tmp_path, monkeypatch, seconds):
    ahead, now = [], [0.0]
    monkeypatch.setattr("recstream._writer.pace.time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(LocalFile, "sync_ahead", lambda file: ahead.append(now[0]))
    with rs.RecordWriter(tmp_path / "t", checkpoint_seconds=seconds) as writer:
        for now[0] in (1.0, 59.5):
            writer.write(b"a")
            writer.flush()
    assert set(ahead) == ({59.5} if seconds else set())
